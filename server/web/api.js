// The HTTP API. Addresses are relative, so that the server may be mounted below a path.

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message.replace(/^./, (first) => first.toUpperCase()));
    this.status = status;
  }
}

/** The key lasts as long as the tab. */
export const key = {
  get: () => sessionStorage.getItem("tau.key") ?? "",
  set: (/** @type {string} */ value) => sessionStorage.setItem("tau.key", value),
};

/**
 * @param {string} path
 * @param {RequestInit} init
 */
async function request(path, init) {
  const response = await fetch(`api/${path}`, { ...init, headers: { ...init.headers, Authorization: `Bearer ${key.get()}` } });
  if (response.ok) return response;
  if (response.status === 401 && path !== "me") dispatchEvent(new Event("unauthorized"));
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error?.message ?? `the server answered ${response.status}`);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>} what api/openapi.json describes
 */
export async function api(method, path, body) {
  return (await request(path, { method, body: body instanceof FormData ? body : body && JSON.stringify(body) })).json();
}

/**
 * Starts a run, and returns once the server has saved the prompt. The run goes on by itself.
 * @param {string} session
 * @param {object} body
 */
export async function start(session, body) {
  const response = await request(`sessions/${session}/prompt`, { method: "POST", body: JSON.stringify(body), headers: { Accept: "text/event-stream" } });
  await response.body?.cancel();
}

/**
 * Yields a session's events after one id, until the connection ends.
 * @param {string} session
 * @param {string} after
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<{id: string, event: any}>}
 */
export async function* events(session, after, signal) {
  const { body } = await request(`sessions/${session}/events`, { signal, headers: { "Last-Event-ID": after } });
  const reader = /** @type {NonNullable<typeof body>} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  let [rest, id] = ["", after];
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("id: ")) id = line.slice(4);
      else if (line.startsWith("data: ")) yield { id, event: JSON.parse(line.slice(6)) };
    }
  }
}

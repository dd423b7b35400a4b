// The page of one session.
import { Refusal, api, events, start } from "./api.js";
import { attempt, fill, h, iconButton, pause } from "./dom.js";
import { Transcript } from "./transcript.js";

/** @typedef {import("./app.js").Page} Page */

/**
 * Returns the box in which the user types.
 * @param {(body: {message: string, uploadIds: string[]}, later: boolean) => Promise<void>} send
 * @param {() => unknown} abort
 */
function composer(send, abort) {
  /** @type {Map<Element, string>} */
  const uploads = new Map();
  let [uploading, sending] = [Promise.resolve(), false];
  const attach = (/** @type {File[]} */ files) => {
    for (const file of files) uploading = uploading.then(() => attempt(async () => {
      const form = new FormData();
      form.set("file", file);
      const { id, name } = await api("POST", "uploads", form);
      /** @type {HTMLElement} */
      const chip = h("span", "chip", name, iconButton("close", `Remove ${name}`, () => uploads.delete(chip) && chip.remove()));
      uploads.set(chips.appendChild(chip), id);
    }));
  };
  const submit = async (later = false) => {
    await uploading;
    const message = input.value;
    if (sending || (!message.trim() && !uploads.size)) return;
    [sending, input.value] = [true, ""];
    try {
      await send({ message, uploadIds: [...uploads.values()] }, later);
      uploads.clear();
      fill(chips);
    } catch (error) {
      input.value = message + input.value;
      throw error;
    } finally {
      sending = false;
    }
  };
  const input = h("textarea", {
    rows: "1", "aria-label": "Message",
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.isComposing) return;
      if (event.key === "Escape") return abort();
      if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
      event.preventDefault();
      return submit(event.altKey);
    },
    onpaste: (/** @type {ClipboardEvent} */ event) => attach([...(event.clipboardData?.files ?? [])]),
  });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => {
    attach([...(picker.files ?? [])]);
    picker.value = "";
  } });
  const [chips, hint] = [h("div", "chips"), h("span", "hint")];
  const stop = iconButton("stop", "Stop", abort, "stop");
  const element = h("div", {
    class: "composer",
    ondragover: (/** @type {DragEvent} */ event) => event.preventDefault(),
    ondrop: (/** @type {DragEvent} */ event) => {
      if (event.dataTransfer?.files.length) event.preventDefault();
      attach([...(event.dataTransfer?.files ?? [])]);
    },
  }, chips, input, h("div", "controls", picker, iconButton("clip", "Attach files", () => picker.click()), hint, stop, iconButton("send", "Send", submit, "primary")));
  const setBusy = (/** @type {boolean} */ busy) => {
    stop.hidden = !busy;
    input.placeholder = busy ? "Steer the agent…" : "Ask tau anything…";
    hint.textContent = busy ? "Enter steers · Alt+Enter follows up · Esc stops" : "Enter sends · Shift+Enter adds a line";
  };
  setBusy(false);
  return { element, input, setBusy };
}

/** @param {Page} page */
export async function chat(page) {
  let [id, busy, pinned] = [page.id, false, true];
  let transcript = new Transcript();
  const [column, queue] = [h("div", "column"), h("div", "queue")];
  const scroller = h("div", "scroller", column);
  let top = 0;
  scroller.onscroll = () => { // only scrolling up lets go of the end, and not a reply that grows
    pinned = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40 || (pinned && scroller.scrollTop >= top);
    top = scroller.scrollTop;
  };
  new ResizeObserver(() => pinned && (scroller.scrollTop = scroller.scrollHeight)).observe(column);

  const box = composer(async (body, later) => {
    pinned = true;
    if (!id) {
      id = (await api("POST", "sessions", {})).id;
      page.moved(`#/s/${id}`);
      attempt(follow);
    }
    if (!busy) await start(id, body);
    else await api("POST", `sessions/${id}/${later ? "follow-up" : "steer"}`, body);
    page.refresh();
  }, () => busy && api("POST", `sessions/${id}/abort`));

  const setBusy = (/** @type {boolean} */ now) => {
    box.setBusy((busy = now));
    column.classList.toggle("busy", busy);
  };
  const showQueue = (/** @type {{steering: string[], followUp: string[]}} */ { steering, followUp }) =>
    fill(queue, [...steering.map((text) => ["Steering", text]), ...followUp.map((text) => ["Follow-up", text])].map(([kind, text]) => h("p", {}, h("b", {}, kind), text)));
  const title = h("input", { class: "title", "aria-label": "Name of the session", maxlength: "200", onchange: async () => {
    await api("PATCH", `sessions/${id}`, { name: title.value });
    page.refresh();
  } });
  const remove = iconButton("trash", "Delete the session", async () => {
    if (!confirm("Delete this session?")) return;
    await api("DELETE", `sessions/${id}`);
    location.hash = "#/";
  });
  const suggestTitle = () => (title.placeholder = transcript.element.querySelector(".user p")?.textContent?.slice(0, 100) ?? "New session");

  /** Shows the session as it is saved, and returns the event after which to follow it. */
  async function load() {
    const { name, entries, state, lastEventId } = await api("GET", `sessions/${id}`);
    page.signal.throwIfAborted();
    transcript = new Transcript();
    for (const entry of entries) if (entry.message) transcript.add(entry.message);
    for (const approval of state.approvals) transcript.take({ type: "approval_request", ...approval });
    fill(column, transcript.element);
    fill(page.header, title, remove);
    title.value = name;
    suggestTitle();
    showQueue(state.queued);
    setBusy(state.isStreaming);
    return lastEventId;
  }

  async function follow() {
    for (let after = ""; ; await pause(1000, page.signal)) {
      try {
        after ||= await load();
        for await (const { id: eventId, event } of events(id, after, page.signal)) {
          after = event.type === "stream_error" ? "" : eventId;
          transcript.take(event);
          if (event.type === "queue_update") showQueue(event);
          if (event.type === "agent_start" || event.type === "agent_settled") setBusy(event.type === "agent_start");
          if (event.type === "message_end") suggestTitle();
          if (event.type === "agent_settled" || event.type.startsWith("approval_")) page.refresh();
        }
      } catch (error) {
        if (!(error instanceof Refusal)) continue; // the network: carry on from the last event
        if (error.status < 405) throw error;
        after = "";
      }
    }
  }

  fill(page.body, scroller, h("div", "dock", queue, box.element));
  if (!matchMedia("(pointer: coarse)").matches) box.input.focus();
  if (id) return follow();
  fill(page.header, h("h1", {}, "New session"));
  fill(column, h("div", "welcome", h("img", { src: "ui/icon.svg", alt: "" }), h("h2", {}, "What shall we work on?"),
    h("p", {}, "Ask a question, or attach a file. A run goes on if you close this page.")));
}

// The pages beside the chat: tasks, approvals, traces, releases and the audit log.
import { Refusal, api } from "./api.js";
import { ago, badge, button, cost, count, duration, fill, h, pause } from "./dom.js";
import { diff } from "./markdown.js";
import { Transcript, approvalCard } from "./transcript.js";

/**
 * @typedef {import("./app.js").Page} Page
 * @typedef {import("./dom.js").Child} Child
 * @typedef {{spanId: string, parentSpanId?: string, name: string, startTimeUnixNano: string, endTimeUnixNano: string, attributes: Record<string, any>, status: {code: string, message?: string}}} Span
 */

/**
 * Keeps a page showing what draw makes of an address of the API.
 * @param {Page} page
 * @param {string} title
 * @param {string} path
 * @param {(data: any, reload: () => Promise<void>) => (Child | Child[])[] | Promise<(Child | Child[])[]>} draw
 * @param {Child} [above] stays as it is
 */
async function live(page, title, path, draw, above) {
  const content = h("div", "stack");
  let shown = "";
  const reload = async () => {
    const data = await api("GET", path);
    if (shown === (shown = JSON.stringify(data))) return;
    fill(content, ...(await draw(data, reload)));
    page.refresh();
  };
  fill(page.header, h("h1", {}, title));
  fill(page.body, h("div", "scroller", h("div", "column wide stack", above, content)));
  await reload();
  while (path !== "audit") { // each reading of the audit log adds to it
    await pause(2000, page.signal);
    if (!document.hidden) await reload().catch((error) => error instanceof Refusal && error.status < 405 && Promise.reject(error));
  }
}

/**
 * A heading that ends with # has numbers, and one that ends with ? is left out on a phone.
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {string} otherwise
 */
function table(headings, rows, otherwise) {
  if (!rows.length) return h("p", "empty", otherwise);
  const kinds = headings.map((text) => `${text.includes("#") ? "number" : ""} ${text.includes("?") ? "spare" : ""}`);
  return h("div", "table list", h("table", {},
    h("thead", {}, h("tr", {}, headings.map((text, i) => h("th", kinds[i], text.replace(/[#?]/g, ""))))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell, i) => h("td", kinds[i], cell)))))));
}

const link = (/** @type {string} */ section, /** @type {string} */ id, text = id) => h("a", { href: `#/${section}/${encodeURIComponent(id)}` }, text);
const figures = (/** @type {[string, Child][]} */ pairs) => h("dl", "figures", pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/**
 * Returns a button that posts, and then reloads.
 * @param {string} label
 * @param {string} path
 * @param {() => unknown} reload
 */
const action = (label, path, reload, kind = "") => button(label, () => api("POST", path).then(reload), kind);

/** @param {Page} page */
export function tasks(page) {
  const path = `tasks/${encodeURIComponent(page.id)}`;
  if (page.id) return live(page, "Task", path, (task, reload) => {
    const transcript = new Transcript();
    for (const message of task.messages ?? [{ role: "user", content: task.prompt }]) transcript.add(message);
    return [
      figures([["Status", badge(task.status)], ["By", task.subject], ["Queued", ago(task.createdAt)], ["Tokens", task.result?.usage ? count(task.result.usage.totalTokens) : "–"]]),
      transcript.element,
      task.error && h("p", "note error", task.error),
      task.approvals.map((/** @type {any} */ approval) => approvalCard(approval, reload)),
      h("div", "actions", task.status !== "completed" && (/failed|cancelled/.test(task.status) ? action("Retry", `${path}/retry`, reload) : action("Cancel", `${path}/cancel`, reload))),
    ];
  });
  const input = h("input", { required: true, placeholder: "A prompt to run in the background…", "aria-label": "Prompt" });
  const form = h("form", { class: "inline", onsubmit: async (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = `#/tasks/${(await api("POST", "tasks", { message: input.value })).id}`;
  } }, input, h("button", "button primary", "Queue"));
  return live(page, "Tasks", "tasks", (/** @type {{tasks: any[]}} */ data) => [
    table(["Prompt", "Status", "By?", "Changed#"], data.tasks.map((t) => [link("tasks", t.id, t.prompt.slice(0, 200) || t.id), badge(t.status), t.subject, ago(t.updatedAt)]),
      "No tasks yet. A task outlives this page, and a restart of the server."),
  ], form);
}

/** @param {Page} page */
export const approvals = (page) => live(page, "Approvals", "approvals", (/** @type {{approvals: any[]}} */ data, reload) => [
  !data.approvals.length && h("p", "empty", "Nothing waits for you."),
  data.approvals.map((a) => h("div", "stack tight", a.taskId ? link("tasks", a.taskId, `A task of ${a.subject}`) : link("s", a.sessionId, "One of your sessions"), approvalCard(a, reload))),
]);

const began = (/** @type {Span} */ span) => Number(span.startTimeUnixNano) / 1e6;
const took = (/** @type {Span} */ span) => Number(span.endTimeUnixNano) / 1e6 - began(span);
const outcome = (/** @type {Span} */ span) => badge(span.status.code === "ERROR" ? "failed" : "completed");
const tokens = (/** @type {Span} */ span) => ["input", "output", "cache_read", "cache_write"].reduce((sum, kind) => sum + (span.attributes[`gen_ai.usage.${kind}_tokens`] ?? 0), 0);
const spent = (/** @type {Span} */ span) => span.attributes["agent.usage.cost"] ?? 0;

/** @param {{spans: Span[]}} trace */
function waterfall({ spans }) {
  const [root] = spans;
  const length = spans.reduce((most, span) => Math.max(most, began(span) + took(span) - began(root)), 0.001);
  const total = (/** @type {(span: Span) => number} */ f) => spans.reduce((sum, span) => sum + f(span), 0);
  /** @returns {Child[][]} */
  const rows = (/** @type {Span} */ span, depth = 0) => {
    const [tool, model] = [span.attributes["gen_ai.tool.name"], span.attributes["gen_ai.operation.name"] === "chat" && span.attributes["gen_ai.request.model"]];
    const kind = span.status.code === "ERROR" ? "failed" : tool ? "call" : model ? "model" : "run";
    const [name, bar] = [h("span", { class: "span", title: span.status.message }, h("i", kind), tool ?? (model || "run")), h("i", kind)];
    name.style.marginLeft = `${depth}rem`;
    Object.assign(bar.style, { left: `${((began(span) - began(root)) / length) * 100}%`, width: `${(took(span) / length) * 100}%` });
    const own = [name, h("div", "track", bar), duration(took(span)), tokens(span) ? count(tokens(span)) : "–", cost(spent(span))];
    return [own, ...spans.filter((child) => child.parentSpanId === span.spanId).flatMap((child) => rows(child, depth + 1))];
  };
  const session = root.attributes["gen_ai.conversation.id"];
  const tops = spans.filter((span) => !spans.some((parent) => parent.spanId === span.parentSpanId));
  return [
    figures([["Outcome", outcome(root)], ["Time", duration(length)], ["Tokens", count(total(tokens))], ["Cost", cost(total(spent))]]),
    h("div", "waterfall", table(["Step", "Timeline", "Time#", "Tokens#?", "Cost#?"], tops.flatMap((span) => rows(span)), "")),
    session && h("p", "muted", `Session ${session}`),
  ];
}

/** @param {Page} page */
export const traces = (page) => page.id
  ? live(page, "Trace", `traces/${encodeURIComponent(page.id)}`, waterfall)
  : live(page, "Traces", "traces", (/** @type {{traces: any[]}} */ data) => [
    table(["Run", "Outcome", "By?", "Time#", "Tokens#?", "Cost#?"],
      data.traces.map((t) => [link("traces", t.id, new Date(began(t.root)).toLocaleString()), outcome(t.root), t.subject, duration(took(t.root)), count(t.tokens), cost(t.cost)]),
      "No runs yet. Each prompt leaves a trace here, without its text."),
  ]);

/**
 * Shows a gate's figures with its limits, as whoever evaluates may choose those.
 * @param {any} result
 * @returns {Child[]}
 */
function verdict({ splits, failures, gate, datasetSha256 }) {
  const rate = (/** @type {any} */ { passRate: { value, low, high } }) => `${Math.round(value * 100)}% (${Math.round(low * 100)}–${Math.round(high * 100)})`;
  const measures = gate.ignoreLatency ? "tokens and cost" : "tokens, cost and latency";
  return [
    table(["Split", "Cases#", "Baseline#", "Candidate#"], splits.map((/** @type {any} */ s) => [s.split, String(s.cases), rate(s.baseline), rate(s.candidate)]), ""),
    ...failures.map((/** @type {any} */ f) => h("p", "note error", `${f.split}: ${f.message}`)),
    h("p", "muted", `Gate: ${gate.minCases} cases or more, a pass rate of ${gate.minPassRate}, ${measures} within ${gate.maxRatio}×. Dataset ${datasetSha256.slice(0, 12)}.`),
  ];
}

/**
 * @param {any} version with its diff
 * @param {boolean} decides
 * @param {() => unknown} reload
 */
function review(version, decides, reload) {
  const { evaluation, status, active } = version;
  const act = (/** @type {string} */ label, verb = label.toLowerCase(), kind = "") => action(label, `releases/${version.artifactId}/versions/${version.version}/${verb}`, reload, kind);
  return h("section", "card stack",
    h("header", {}, h("h2", {}, `Version ${version.version}`), badge(active ? "active" : status), evaluation && badge(evaluation.passed ? "passed" : "failed")),
    h("p", {}, version.rationale ?? "The agent as it is without this artifact."),
    version.diff && diff(version.diff),
    evaluation && verdict(evaluation),
    version.monitoring && [h("p", {}, "Since publishing: ", badge(version.monitoring.passed ? "passed" : "failed")), ...verdict(version.monitoring)],
    h("p", "muted", version.history.map((/** @type {any} */ step) => `${step.actor}: ${step.action}${step.note ? ` (${step.note})` : ""}`).join(" → ")),
    decides && h("div", "actions",
      /proposed|evaluated|approved/.test(status) && act("Reject"),
      status === "evaluated" && evaluation.passed && act("Approve", "approve", "primary"),
      status === "approved" && act("Publish", "publish", "primary"),
      /published|baseline/.test(status) && !active && act("Roll back to this", "restore")));
}

/** @param {Page} page */
export function releases(page) {
  const path = `releases/${encodeURIComponent(page.id)}`;
  if (page.id) return live(page, `Release of ${page.id}`, path, async (/** @type {{versions: any[]}} */ data, reload) => {
    const versions = await Promise.all(data.versions.slice(-50).reverse().map((v) => api("GET", `${path}/versions/${v.version}`)));
    return versions.map((version) => review(version, page.roles.includes("admin"), reload));
  });
  return live(page, "Releases", "releases", (/** @type {{artifacts: any[]}} */ data) => [
    table(["Artifact", "Kind", "Active#", "Latest#"], data.artifacts.map((a) => [link("releases", a.artifactId), a.kind, String(a.activeVersion), String(a.latestVersion)]),
      "No prompt, skill or routing policy is under release yet. See tau release --help."),
  ]);
}

/** @param {Page} page */
export const audit = (page) => live(page, "Audit log", "audit", (/** @type {{events: any[]}} */ data) => [
  table(["Action", "Outcome", "By", "On?", "When#"], data.events.map((e) => [e.action, badge(e.outcome), e.subject, e.resourceId, ago(e.timestamp)]), "Nothing is recorded yet."),
]);

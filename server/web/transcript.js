// A conversation on the page: messages, tool calls and approvals.
import { api } from "./api.js";
import { button, cost, count, fill, h, icon } from "./dom.js";
import { diff, markdown } from "./markdown.js";

/**
 * @typedef {{type: string, text?: string, thinking?: string, data?: string, mimeType?: string, id?: string, name?: string, arguments?: Record<string, any>}} Part
 * @typedef {{content: Part[] | string, details?: {diff?: string}, isError?: boolean}} Output
 * @typedef {Output & {role: string, toolCallId?: string, stopReason?: string, errorMessage?: string, model?: string, usage?: {totalTokens: number, cost: {total: number}}}} Message
 * @typedef {{id: string, sessionId?: string, taskId?: string, request: {tool?: string, reason?: string, command?: string, path?: string, diff?: string}}} Approval
 */

/** @returns {Part[]} */
const partsOf = (/** @type {Output} */ { content }) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const picture = (/** @type {Part} */ part) => h("img", { src: `data:${part.mimeType};base64,${part.data}`, alt: "An attached image" });
const folded = (/** @type {string} */ title, /** @type {Node} */ body) => h("details", "aside", h("summary", {}, title), body);

/** @param {Part} part */
function userPart(part) {
  const { text = "" } = part;
  if (part.type === "image") return picture(part);
  const file = /^\s*<uploaded_file name="([^"]*)"/.exec(text);
  return file ? folded(file[1], h("pre", {}, text)) : text && h("p", {}, text);
}

/** @param {Part} call */
function toolCard({ name = "", arguments: args = {} }) {
  const gist = args.command ?? args.pattern ?? args.path ?? Object.values(args).find((value) => typeof value === "string") ?? "";
  const [mark, output] = [h("span", "mark"), h("div", "output")];
  const written = name === "write" && typeof args.content === "string";
  const plain = Object.keys(args).length > 1 || String(gist).length > 60 || !gist;
  const input = written ? diff(args.content.replace(/\n$/, "").replace(/^/gm, "+")) : plain && h("pre", "arguments", JSON.stringify(args, null, 2));
  const card = h("details", { class: "tool", "data-state": "running" }, h("summary", {}, mark, h("b", {}, name), h("code", {}, String(gist))), input, output);
  /**
   * @param {Output} result
   * @param {boolean} ended
   */
  const show = (result, ended) => {
    const change = result.details?.diff;
    fill(output, change ? diff(change) : partsOf(result).map((part) => (part.type === "image" ? picture(part) : h("pre", {}, part.text))));
    if (change && input) input.remove();
    card.open ||= Boolean(change || result.isError || (!ended && output.textContent));
    if (!ended) return;
    card.dataset.state = result.isError ? "failed" : "done";
    fill(mark, icon(result.isError ? "close" : "check"));
  };
  return { card, show };
}

/**
 * @param {Approval} approval
 * @param {() => unknown} [then]
 */
export function approvalCard({ id, request }, then) {
  const answer = (/** @type {boolean} */ approve) => async () => {
    await api("POST", `approvals/${id}`, { approve });
    await then?.();
  };
  const subject = request.command ?? request.path ?? JSON.stringify(request);
  return h("section", { class: "approval", "data-id": id, role: "group", "aria-label": "Approval" },
    h("header", {}, icon("approvals"), h("b", {}, `Allow ${request.tool ?? "this"}?`), h("span", "muted", request.reason)),
    h("pre", {}, subject),
    request.diff && diff(request.diff),
    h("footer", {}, button("Deny", answer(false)), button("Allow", answer(true), "primary")));
}

export class Transcript {
  element = h("div", { class: "transcript", role: "log" });
  /** @type {Map<string | undefined, ReturnType<typeof toolCard>>} */
  tools = new Map();
  /** @type {{element: HTMLElement, parts: Map<number, {text: string, view: HTMLDivElement}>} | undefined} */
  draft;
  frame = 0;

  /** @param {Message} message */
  add(message) {
    const parts = partsOf(message);
    if (message.role === "toolResult") return this.tools.get(message.toolCallId)?.show(message, true);
    if (message.role === "user") return this.element.append(h("article", "user", parts.map(userPart)));
    if (message.role !== "assistant") return;
    this.dropDraft();
    const { usage, stopReason = "" } = message;
    /** @type {Record<string, string | undefined>} */
    const notes = { error: message.errorMessage, aborted: "Stopped.", length: "Cut off at the output limit." };
    this.element.append(h("article", "assistant",
      parts.map((part) => {
        if (part.type === "text") return markdown(part.text ?? "");
        if (part.type === "thinking") return part.thinking && folded("Thinking", markdown(part.thinking));
        const tool = toolCard(part);
        this.tools.set(part.id, tool);
        return tool.card;
      }),
      notes[stopReason] && h("p", `note ${stopReason}`, notes[stopReason]),
      stopReason === "stop" && usage && h("footer", {}, [message.model, `${count(usage.totalTokens)} tokens`, usage.cost.total && `cost ${cost(usage.cost.total)}`].filter(Boolean).join(" · "))));
  }

  /** @param {string} text */
  note(text, kind = "") {
    if (!this.element.lastElementChild?.textContent?.includes(text)) this.element.append(h("p", `note ${kind}`, text));
  }

  dropDraft() {
    this.draft?.element.remove();
    this.draft = undefined;
  }

  /**
   * Adds to the reply in hand, which is drawn once a frame.
   * @param {{type: string, contentIndex: number, delta?: string}} update
   */
  grow({ type, contentIndex, delta }) {
    if (type !== "text_delta" && type !== "thinking_delta") return;
    this.draft ??= { element: this.element.appendChild(h("article", { class: "assistant", "aria-busy": "true" })), parts: new Map() };
    let part = this.draft.parts.get(contentIndex);
    if (!part) {
      part = { text: "", view: markdown("") };
      this.draft.parts.set(contentIndex, part);
      this.draft.element.append(type === "text_delta" ? part.view : folded("Thinking", part.view));
    }
    part.text += delta;
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      for (const { text, view } of this.draft?.parts.values() ?? []) markdown(text, view);
    });
  }

  /** @param {any} event one of a session's */
  take(event) {
    switch (event.type) {
      case "message_start":
        return event.message.role === "assistant" && this.dropDraft(); // a retry starts again
      case "message_update":
        return this.grow(event.assistantMessageEvent);
      case "message_end":
        return this.add(event.message);
      case "tool_execution_update":
        return this.tools.get(event.toolCallId)?.show(event.partialResult, false);
      case "tool_execution_end":
        return this.tools.get(event.toolCallId)?.show({ ...event.result, isError: event.isError }, true);
      case "approval_request":
        return this.approval(event.id) ?? this.element.append(approvalCard(event));
      case "approval_end":
        return this.approval(event.id)?.remove();
      case "auto_retry_start":
        return this.note(`Trying again: ${event.errorMessage}`);
      case "compaction_start":
        return this.note("Summing up the earlier conversation.");
      case "extension_ui_request":
        return event.message && this.note(event.message);
      case "agent_settled":
        this.dropDraft();
        return event.errorMessage && this.note(event.errorMessage, "error");
    }
  }

  /** @param {string} id */
  approval(id) {
    return this.element.querySelector(`.approval[data-id="${CSS.escape(id)}"]`);
  }
}

// Building the page. Strings become text nodes, and nothing here parses HTML.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Returns an element. A prop that starts with "on" is a listener, and any other an attribute.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string | Record<string, string | boolean | undefined | ((event: any) => unknown)>} [props] or just its class
 * @param {...(Child | Child[])} children
 */
export function h(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof props === "string" ? { class: props || undefined } : props)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), (event) => attempt(() => value(event)));
    else if (value) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * Runs f, and shows its failure.
 * @param {() => unknown} f
 */
export async function attempt(f) {
  try {
    await f();
  } catch (error) {
    if (!(error instanceof Error) || error.name === "AbortError") return;
    const toast = h("div", { class: "toast", role: "alert" }, error.message);
    document.querySelector(".toast")?.remove();
    document.body.append(toast);
    setTimeout(() => toast.remove(), 6000);
  }
}

const icons = {
  plus: "M12 5v14M5 12h14",
  menu: "M4 7h16M4 12h16M4 17h16",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M8 8h8v8H8z",
  clip: "M17 9v7a5 5 0 0 1-10 0V7a3.3 3.3 0 0 1 6.6 0v9a1.6 1.6 0 0 1-3.2 0V9",
  close: "M7 7l10 10M17 7L7 17",
  check: "M5 13l4 4 10-10",
  trash: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  tasks: "M4 7l2 2 3-4M13 7h7M4 17l2 2 3-4M13 17h7",
  approvals: "M12 3l8 3v6c0 4-3 8-8 9-5-1-8-5-8-9V6zM9 12l2 2 4-4",
  traces: "M4 6h9M8 12h8M13 18h7",
  releases: "M4 4h8l8 8-8 8-8-8zM8.5 8.5h.01",
  audit: "M6 3h12v18H6zM9 8h6M9 12h6M9 16h3",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

/** @param {keyof typeof icons} name */
export function icon(name) {
  const make = (/** @type {string} */ tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [make("svg"), make("path")];
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", icons[name]);
  return fill(svg, path);
}

/**
 * @param {keyof typeof icons} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const iconButton = (name, label, onclick, kind = "") =>
  h("button", { type: "button", class: `icon ${kind}`, title: label, "aria-label": label, onclick }, icon(name));

/**
 * @param {string} label
 * @param {(event: Event) => unknown} onclick
 */
export const button = (label, onclick, kind = "") => h("button", { type: "button", class: `button ${kind}`, onclick }, label);

/** @param {string} status */
export const badge = (status) => h("span", { class: "badge", "data-status": status }, status);

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/**
 * An amount in the currency of the prices, which the server does not name.
 * @param {number} n
 */
export const cost = (n) => (n ? n.toLocaleString("en", { minimumFractionDigits: 4, maximumFractionDigits: 4 }) : "–");

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** @param {string | number} time */
export function ago(time) {
  const date = new Date(time);
  const minutes = Math.floor((Date.now() - date.getTime()) / 60_000);
  const short = minutes < 1 ? "now" : minutes < 60 ? `${minutes} min` : minutes < 1440 ? `${Math.floor(minutes / 60)} h` : date.toLocaleDateString();
  return h("time", { title: date.toLocaleString() }, short);
}

/**
 * Waits, and fails if signal ends first.
 * @param {number} ms
 * @param {AbortSignal} signal
 */
export async function pause(ms, signal) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  signal.throwIfAborted();
}

// The frame: signing in, the sidebar, and the choice of a page by the address.
import { api, key } from "./api.js";
import { chat } from "./chat.js";
import { ago, attempt, fill, h, icon, iconButton } from "./dom.js";
import * as pages from "./pages.js";

/**
 * @typedef {object} Page
 * @property {string} id of what it shows, or ""
 * @property {string[]} roles
 * @property {HTMLElement} header
 * @property {HTMLElement} body
 * @property {AbortSignal} signal ends when the user leaves it
 * @property {() => void} refresh brings the sidebar up to date
 * @property {(hash: string) => void} moved gives it a new address
 */

/** @type {[keyof typeof pages, string, string[]][]} each with the roles that may see it, beside admin */
const sections = [
  ["tasks", "Tasks", ["user", "builder"]],
  ["approvals", "Approvals", ["user", "builder"]],
  ["traces", "Traces", ["user", "builder"]],
  ["releases", "Releases", ["builder"]],
  ["audit", "Audit log", ["auditor"]],
];

const root = document.documentElement;
let leaving = new AbortController();

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("tau.theme", (root.dataset.theme = dark ? "light" : "dark"));
}

function signIn(problem = "") {
  leaving.abort();
  key.set("");
  [onhashchange, onkeydown] = [enter, null];
  const input = h("input", { type: "password", required: true, placeholder: "tau_…", "aria-label": "Key", autocomplete: "off" });
  fill(document.body, h("form", { class: "signin stack", onsubmit: (/** @type {Event} */ event) => {
    event.preventDefault();
    key.set(input.value.trim());
    return enter();
  } }, h("img", { src: "ui/icon.svg", alt: "" }), h("h1", {}, "Sign in to tau"),
  h("p", "muted", "Paste your key, or open the address that tau serve printed."),
  input, problem && h("p", { class: "note error", role: "alert" }, problem), h("button", "button primary", "Continue")));
  input.focus();
}

/** @param {{subject: string, tenantId: string, roles: string[]}} me */
function frame({ subject, tenantId, roles }) {
  const has = (/** @type {string[]} */ any) => roles.some((role) => role === "admin" || any.includes(role));
  const chats = has(["user", "builder"]);
  const [list, waiting, main] = [h("nav", { class: "sessions", "aria-label": "Sessions" }), h("span", "count"), h("main")];
  const drawer = (/** @type {boolean} */ open) => document.body.classList.toggle("drawer", open);
  const side = h("aside", { onclick: (/** @type {{target: Element}} */ event) => event.target.closest("a") && drawer(false) },
    h("header", {}, h("img", { src: "ui/icon.svg", alt: "" }), h("b", {}, "tau")),
    chats && h("a", { class: "button new", href: "#/" }, icon("plus"), "New session", h("kbd", {}, "Alt+N")),
    h("nav", { "aria-label": "Pages" }, sections.map(([name, label, who]) => has(who) && h("a", { href: `#/${name}` }, icon(name), h("span", {}, label), name === "approvals" && waiting))),
    chats && h("h2", {}, "Sessions"), list,
    h("footer", {}, h("div", {}, h("b", {}, subject), h("span", {}, `${tenantId} · ${roles.join(", ")}`)),
      iconButton("theme", "Light or dark", switchTheme), iconButton("leave", "Sign out", () => signIn())));

  const markCurrent = () => {
    for (const a of side.querySelectorAll("a")) a.ariaCurrent = `${location.hash}/`.startsWith(`${a.hash}/`) && a.hash !== "#/" ? "page" : null;
  };
  let [shown, asked] = ["", 0];
  const refresh = () => chats && attempt(async () => {
    const turn = ++asked;
    const [{ sessions }, { approvals }] = await Promise.all([api("GET", "sessions"), api("GET", "approvals")]);
    if (turn !== asked) return;
    waiting.textContent = String(approvals.length || "");
    if (shown === (shown = JSON.stringify(sessions))) return;
    fill(list, sessions.map((/** @type {any} */ s) => h("a", { href: `#/s/${s.id}` }, h("span", {}, s.name || s.first.split("<uploaded_file")[0].trim() || "New session"), ago(s.updatedAt))));
    markCurrent();
  });

  const show = () => {
    if (location.hash.startsWith("#token=")) return enter();
    leaving.abort();
    leaving = new AbortController();
    const [, name, id = ""] = location.hash.split("/");
    const [header, body] = [h("div", "heading"), h("div", "page")];
    fill(main, h("header", {}, iconButton("menu", "Menu", () => drawer(true), "menu"), header), body);
    const draw = sections.some(([section]) => section === name) ? pages[/** @type {keyof typeof pages} */ (name)] : chats ? chat : pages.audit;
    markCurrent();
    refresh();
    attempt(() => draw({ id: decodeURIComponent(id), roles, header, body, signal: leaving.signal, refresh, moved: (hash) => history.replaceState(null, "", hash) }));
  };
  onhashchange = show;
  onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Escape") drawer(false);
    if (!event.altKey || event.code !== "KeyN" || event.key === "Dead") return;
    event.preventDefault();
    location.hash = "#/";
  };
  fill(document.body, side, h("div", { class: "shade", onclick: () => drawer(false) }), main);
  show();
}

async function enter() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token) {
    key.set(token);
    history.replaceState(null, "", "#/");
  }
  if (!key.get()) return signIn();
  await api("GET", "me").then(frame, (error) => signIn(error.status === 401 ? "This key is not valid." : error.message));
}

root.dataset.theme = localStorage.getItem("tau.theme") ?? "";
addEventListener("unauthorized", () => key.get() && signIn("This key is no longer valid."));
await enter();

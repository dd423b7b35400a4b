// The Markdown that models write, as DOM nodes. HTML stays text, and an image is
// only a link, so that a reply can make the browser fetch nothing.
import { button, h } from "./dom.js";

const maxDepth = 12;
const fence = /^(\s*)(`{3,}|~{3,})\s*([^\s`]*)[^`]*$/;
const item = /^(\s*)([-*+]|\d{1,9}[.)])\s+/;
const heading = /^(#{1,6})\s+(.*)/;
const rule = /^\s*([-*_])(\s*\1){2,}\s*$/;
const quote = /^\s*> ?/;
const divider = (/** @type {string} */ line = "") => /^[\s|:-]+$/.test(line) && line.includes("-") && line.includes("|");
const indent = (/** @type {string} */ line) => line.length - line.trimStart().length;

// Every span is bounded, so that unclosed marks cost linear time.
const span = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]]{0,500})\]\((?<href>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    /(?<url>https?:\/\/[^\s<>()]{0,2000}[^\s<>().,;:!?*'"。，])/,
    /\*\*(?<strong>\S.{0,999}?)\*\*(?!\*)/,
    /~~(?<del>\S.{0,999}?)~~/,
    /\*(?<em>[^\s*](?:[^*]{0,999}[^\s*])?)\*/,
    /(?<!\w)_(?<under>[^\s_][^_]{0,999})_(?!\w)/,
  ].map((pattern) => pattern.source).join("|"),
  "gs",
);

/**
 * @param {string} href
 * @param {(Node | string)[]} label
 */
const link = (href, label) =>
  /^(https?:\/\/|mailto:)/i.test(href) ? h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label) : h("span", { title: href }, label);

/**
 * @param {string} text
 * @returns {(Node | string)[]}
 */
function inline(text, depth = 0) {
  if (depth > maxDepth) return [text];
  const nodes = [];
  let at = 0;
  for (const match of text.matchAll(span)) {
    const g = match.groups ?? {};
    nodes.push(text.slice(at, match.index));
    at = match.index + match[0].length;
    if (g.escaped) nodes.push(g.escaped);
    else if (g.code) nodes.push(h("code", {}, g.code));
    else if (g.href) nodes.push(link(g.href, inline(g.label || g.href, depth + 1)));
    else if (g.url) nodes.push(link(g.url, [g.url]));
    else nodes.push(h(g.strong ? "strong" : g.del ? "del" : "em", {}, inline(g.strong ?? g.del ?? g.em ?? g.under, depth + 1)));
  }
  return [...nodes, text.slice(at)];
}

/**
 * Shows a unified diff.
 * @param {string} text
 */
export function diff(text) {
  const lines = text.replace(/\n$/, "").split("\n");
  const start = Math.max(0, lines.findIndex((line) => line.startsWith("@@")));
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  return h("pre", "diff", lines.slice(start).map((line) => h("span", kinds[line[0]] ?? "", `${line}\n`)));
}

/**
 * @param {string} language
 * @param {string} text
 */
function code(language, text) {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  }, "quiet");
  return h("figure", "code", h("figcaption", {}, h("span", {}, language), copy), language === "diff" ? diff(text) : h("pre", {}, text));
}

/** @param {string[]} lines */
function table([head, aligns, ...rows]) {
  const cells = (/** @type {string} */ line) => line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim());
  const right = cells(aligns).map((cell) => /^-+:$/.test(cell));
  const row = (/** @type {"th" | "td"} */ tag, /** @type {string} */ line) => h("tr", {}, cells(line).map((cell, i) => h(tag, right[i] ? "number" : "", inline(cell))));
  return h("div", "table", h("table", {}, h("thead", {}, row("th", head)), h("tbody", {}, rows.map((line) => row("td", line)))));
}

/**
 * @param {string[]} lines
 * @param {number} depth
 */
function list(lines, depth) {
  /** @type {string[][]} */
  const items = [];
  let width = 0;
  for (const line of lines) {
    const mark = item.exec(line);
    if (mark && (!items.length || indent(line) <= indent(lines[0]) + 1)) {
      width = mark[0].length;
      items.push([line.slice(width).replace(/^\[([ x])\] /, (_, done) => (done === "x" ? "☑ " : "☐ "))]);
    } else items.at(-1)?.push(line.slice(Math.min(width, indent(line))));
  }
  const first = parseInt(lines[0]);
  const children = items.map((own) => h("li", {}, blocks(own, depth + 1).map((block) => block.draw())));
  return isNaN(first) ? h("ul", {}, children) : h("ol", { start: String(first) }, children);
}

/**
 * Splits lines into blocks, each with its source and a way to draw it.
 * @param {string[]} lines
 * @returns {{source: string, draw: () => Element}[]}
 */
function blocks(lines, depth = 0) {
  const found = [];
  const opens = (/** @type {number} */ i) => [fence, item, heading, rule, quote].some((pattern) => pattern.test(lines[i])) || divider(lines[i + 1]);
  for (let from = 0, to = 0; from < lines.length; from = to) {
    const line = lines[from];
    const takeWhile = (/** @type {(line: string, i: number) => unknown} */ more) => {
      while (to < lines.length && more(lines[to], to)) to++;
      return lines.slice(from, to);
    };
    const [fenced, titled] = [fence.exec(line), heading.exec(line)];
    /** @type {() => Element} */
    let draw;
    to = from + 1;
    if (!line.trim()) continue;
    if (depth > maxDepth) draw = () => h("p", {}, line);
    else if (fenced) {
      const body = takeWhile((next) => !(next.trim().startsWith(fenced[2]) && /^[`~]+$/.test(next.trim()))).slice(1);
      draw = () => code(fenced[3], body.map((own) => own.slice(Math.min(fenced[1].length, indent(own)))).join("\n"));
      to++;
    } else if (titled) draw = () => h(titled[1].length < 3 ? "h3" : "h4", {}, inline(titled[2]));
    else if (rule.test(line)) draw = () => h("hr");
    else if (quote.test(line)) {
      const own = takeWhile((next) => quote.test(next)).map((next) => next.replace(quote, ""));
      draw = () => h("blockquote", {}, blocks(own, depth + 1).map((block) => block.draw()));
    } else if (item.test(line)) {
      const sibling = (/** @type {string} */ next) => item.test(next) && isNaN(parseInt(next)) === isNaN(parseInt(line));
      const own = takeWhile((next) => !next.trim() || sibling(next) || indent(next) > indent(line));
      draw = () => list(own, depth);
    } else if (line.includes("|") && divider(lines[to])) {
      const own = takeWhile((next) => next.includes("|"));
      draw = () => table(own);
    } else {
      const own = takeWhile((next, i) => next.trim() && !opens(i));
      draw = () => h("p", {}, inline(own.join("\n")));
    }
    found.push({ source: lines.slice(from, to).join("\n"), draw });
  }
  return found;
}

/** @type {WeakMap<Element, string>} */
const sources = new WeakMap();

/**
 * Makes element show text. Blocks that are as they were stay, so a growing reply keeps its selection.
 * @param {string} text
 */
export function markdown(text, element = h("div", "markdown")) {
  const wanted = blocks(text.split(/\r?\n/));
  const shown = [...element.children];
  wanted.forEach(({ source, draw }, i) => {
    if (shown[i] && sources.get(shown[i]) === source) return;
    const node = draw();
    sources.set(node, source);
    if (shown[i]) shown[i].replaceWith(node);
    else element.append(node);
  });
  for (const extra of shown.slice(wanted.length)) extra.remove();
  return element;
}

// The list of conversations, latest first, and the results of a search.

import { get } from "./api.js";
import { byId, count, h, unmarked, when } from "./dom.js";
import { here, link } from "./place.js";

const PAGE = 60;
const LARGEST_PAGE = 1000;
const HITS = 200;
/** One letter would match nearly every line in the store. */
const SHORTEST_SEARCH = 2;
const TYPING_PAUSE_MS = 180;
const CONTEXT_BEFORE = 24;
const CONTEXT_AFTER = 120;

const [box, search] = [byId("conversations"), byId("search")];
const [names, hits] = [h("div"), h("div")];
box.append(names, hits);

let next = null;
let asked = 0;
let typing;

const sought = () => search.value.trim();
const fetchPage = (query) => get("/api/branches", { recent: true, contains: sought(), ...query });

/** Draws the list again, as far down as it has been read. */
export async function refresh(length = names.childElementCount) {
  const ticket = ++asked;
  const page = await fetchPage({ limit: Math.min(Math.max(length, PAGE), LARGEST_PAGE) });
  if (ticket !== asked) return;
  const focused = names.contains(document.activeElement) && document.activeElement.dataset.branch;
  names.replaceChildren(...page.items.map(conversation));
  [...names.children].find((item) => item.dataset.branch === focused)?.focus();
  next = page.next;
  markCurrent();
}

export function markCurrent() {
  const { branch } = here();
  for (const item of names.children) item.ariaCurrent = item.dataset.branch === branch ? "page" : null;
}

/** Opens the conversation so many places below the current one. */
export function step(by) {
  const items = [...names.children];
  const item = items[items.findIndex((item) => item.ariaCurrent) + by];
  item?.scrollIntoView({ block: "nearest" });
  item?.click();
}

function conversation({ name, turn, time, preview }) {
  return h(
    "a.item",
    { href: link({ branch: name }), "data-branch": name, title: `${name}, ${count(turn, "turn")}` },
    h("div.line", h("b", marked(name)), when(time)),
    h("div.line.quiet", h("span", unmarked(preview)), h("small", `${turn}`)),
  );
}

function hit({ branch, id, turn, line }) {
  const start = Math.max(0, line.toLowerCase().indexOf(sought().toLowerCase()) - CONTEXT_BEFORE);
  const excerpt = (start > 0 ? "…" : "") + line.slice(start, start + CONTEXT_BEFORE + CONTEXT_AFTER);
  return h(
    "a.item",
    { href: link(branch ? { branch, turn } : { at: id, turn }) },
    h("div.line", h("b", branch ?? "Abandoned path"), h("small.quiet", `turn ${turn}`)),
    h("div.excerpt.quiet", marked(excerpt)),
  );
}

function marked(text) {
  const start = sought() ? text.toLowerCase().indexOf(sought().toLowerCase()) : -1;
  const end = start + sought().length;
  return start < 0 ? text : [text.slice(0, start), h("mark", text.slice(start, end)), text.slice(end)];
}

async function find() {
  const text = sought();
  hits.replaceChildren();
  box.scrollTop = 0;
  const [page] = await Promise.all([text.length >= SHORTEST_SEARCH && get("/api/search", { text, limit: HITS }), refresh(0)]);
  if (!page || text !== sought()) return;
  const turns = page.items.filter((line, index) => line.id !== page.items[index - 1]?.id);
  const heading = `${page.next ? "The first " : ""}${count(turns.length, "turn")} with this text`;
  hits.replaceChildren(h("h3", heading), ...turns.map(hit));
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(find, TYPING_PAUSE_MS);
});

byId("sidebar").addEventListener("keydown", (event) => {
  const stops = [search, ...box.querySelectorAll("a")];
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (by) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + by]?.focus();
  } else if (event.target === search && event.key === "Enter") {
    stops[1]?.click();
    search.blur();
  } else if (event.key === "Escape") {
    event.target.blur();
  }
});

box.addEventListener("scroll", async () => {
  if (!next || names.getBoundingClientRect().bottom > 2 * innerHeight) return;
  const [cursor, ticket] = [next, asked];
  next = null;
  const page = await fetchPage({ cursor, limit: PAGE });
  if (ticket !== asked) return;
  names.append(...page.items.map(conversation));
  next = page.next;
  markCurrent();
});

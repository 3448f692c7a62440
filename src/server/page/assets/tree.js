// The graph of a conversation's forks, oldest turn first. Only the rows in sight are drawn.

import { get, path } from "./api.js";
import { byId, count, h, svg, unmarked } from "./dom.js";
import { here, link } from "./place.js";

const ROW = 30;
const COLUMN = 16;
/** Forks of forks go no further right than this. */
const LAST_COLUMN = 8;
const SPARE_ROWS = 12;
const ID_DIGITS = 16;
const CHIPS = 2;

const box = byId("tree");
const sheet = box.appendChild(h("div"));

let rows = [];
let rowsById = new Map();
/** The rows of the conversation that is being read, by turn number. */
let trail = [];
let selected;

const rowOf = (id) => rowsById.get(id?.slice(0, ID_DIGITS));

export const fetchRows = (revision) => get(path`/page/${revision}/tree`);

export const has = (id) => rowOf(id) !== undefined;

export const isAbandoned = (id) => rowOf(id)?.abandoned ?? false;

export function setRows(fetched) {
  rows = fetched;
  rowsById = new Map(rows.map((row) => [row.id, row]));
  const lastOfTurn = [{ children: [] }];
  rows.forEach((row, index) => {
    Object.assign(row, { index, children: [], parent: lastOfTurn[row.turn - 1] });
    row.column = Math.min(row.column, LAST_COLUMN);
    row.parent.children.push(row);
    lastOfTurn[row.turn] = row;
  });
  sheet.style.height = `${rows.length * ROW}px`;
  const paths = rows.filter((row) => row.children.length === 0).length;
  byId("fork-count").textContent = paths > 1 ? count(paths, "path") : "";
}

export function select(tipId, turn) {
  trail = [];
  for (let row = rowOf(tipId); row?.turn; row = row.parent) trail[row.turn] = row;
  const before = selected?.id;
  selected = trail[turn];
  const top = selected?.index * ROW - box.scrollTop;
  if (selected?.id !== before && (top < 0 || top > box.clientHeight - ROW)) box.scrollTop += top - box.clientHeight / 2;
  draw();
}

/** Each turn that follows the same turn as this one does, and which of them this is. */
export function alternatives(id) {
  const row = rowOf(id);
  const all = row?.parent.children ?? [];
  const position = all.length - 1 - all.indexOf(row);
  const beside = (by) => all[all.length - 1 - position - by];
  return { position, length: all.length, beside: (by) => beside(by) && placeOf(beside(by)) };
}

/** The branches and abandoned paths of this conversation, the nearest forks of the current one first. */
export function tips() {
  const ends = rows.filter((row) => row.branches || row.children.length === 0);
  const distance = (row) => Math.abs(row.index - (selected?.index ?? 0));
  return ends.sort((a, b) => distance(a) - distance(b)).flatMap((row) => {
    const names = row.branches?.map((name) => ({ revision: `${name}@`, name }));
    return (names ?? [{ revision: row.id, name: row.tags?.[0] ?? "Abandoned path" }]).map((tip) => ({ ...tip, row }));
  });
}

/** A row is read in the current conversation if that holds it, else in the first branch that does. */
function placeOf(row) {
  const { branch, at } = here();
  const { turn } = row;
  if (trail[turn] === row && (!at || row.abandoned)) return { branch, at, turn };
  let end = row;
  // A path's own next turn is its last child.
  while (!end.branches && end.children.length) end = end.children.at(-1);
  if (!end.branches) return { branch, at: end.id, turn };
  return { branch: end.branches.includes(branch) ? branch : end.branches[0], turn };
}

function draw() {
  const first = Math.max(0, Math.floor(box.scrollTop / ROW) - SPARE_ROWS);
  const shown = rows.slice(first, first + Math.ceil(box.clientHeight / ROW) + 2 * SPARE_ROWS);
  const part = h("div.rows", shown.map(label), lines(shown, first));
  part.style.top = `${first * ROW}px`;
  sheet.replaceChildren(part);
}

function label(row) {
  const { branch } = here();
  const names = (row.branches ?? []).toSorted((a, b) => (b === branch) - (a === branch));
  const chips = [
    ...names.map((name) => h(name === branch ? "span.chip.current" : "span.chip", { title: name }, name)),
    ...(row.tags ?? []).map((name) => h("span.chip.tag", { title: name }, name)),
  ];
  const onclick = (event) => {
    event.preventDefault();
    const name = event.target.matches(".chip:not(.tag)") && event.target.title;
    location.hash = link(name ? { branch: name } : placeOf(row));
  };
  const element = h(
    `a.row.${tone(row)}`,
    { href: link({ at: row.id }), onclick, tabindex: -1, "aria-current": row === selected && "true" },
    h("small", `${row.turn}`),
    h("span.text", unmarked(row.text)),
    chips.slice(0, CHIPS),
    chips.length > CHIPS && h("small", `+${chips.length - CHIPS}`),
  );
  element.style.paddingLeft = `${x(row) + 12}px`;
  return element;
}

const x = (row) => 20 + row.column * COLUMN;

const tone = (row) => (trail[row.turn] === row ? "on-trail" : row.abandoned ? "abandoned" : "aside");

function lines(shown, first) {
  const height = shown.length * ROW;
  const y = (row) => (row.index - first + 0.5) * ROW;
  const within = (level) => Math.min(Math.max(level, -ROW), height + ROW);
  const edge = (row) => {
    const start = `M${x(row.parent)} ${within(y(row.parent))}`;
    const end = within(y(row));
    const isStraight = row.column === row.parent.column || end > height;
    const bend = `V${end - COLUMN} Q${x(row.parent)} ${end} ${x(row)} ${end}`;
    return svg("path", { class: tone(row), d: start + (isStraight ? `V${end}` : bend) });
  };
  // A line may pass through on its way from a turn above to a fork below.
  const last = shown.at(-1);
  const passing = [];
  for (let row = last; row?.turn; row = row.parent) {
    const below = row.children.filter((child) => child.index > last.index);
    passing.push(...[below.at(-1), below.find((child) => trail[child.turn] === child)].filter(Boolean));
  }
  const order = ["abandoned", "aside", "on-trail"];
  const children = [...shown, ...passing].filter((row) => row.turn > 1);
  children.sort((a, b) => order.indexOf(tone(a)) - order.indexOf(tone(b)));
  const node = (row) => svg("circle", { class: `${tone(row)} ${row.role}`, cx: x(row), cy: y(row), r: 4 });
  const width = x({ column: LAST_COLUMN + 1 });
  return svg("svg", { width, height, "aria-hidden": true }, children.map(edge), shown.map(node));
}

box.addEventListener("scroll", draw);
new ResizeObserver(draw).observe(box);

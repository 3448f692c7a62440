// What the reader can do, by button or by key.
//
// Each action gets the scene: the place, the tip that is on the screen, and the turn in question. A write
// expects that tip, so it never acts on turns that the reader has not seen.

import { get, getExact, path, send } from "./api.js";
import * as conversations from "./conversations.js";
import { byId, count, dialog, h, toast, unmarked } from "./dom.js";
import { go, link, shift } from "./place.js";
import * as tree from "./tree.js";
import { download, members } from "./turn.js";

const CHOICES = 50;

/** By name: its keys, what it does, and how. */
export const actions = {
  next: [["j"], "Next turn", (scene) => stepTo(scene, scene.turn?.number + 1)],
  previous: [["k"], "Previous turn", (scene) => stepTo(scene, scene.turn?.number - (scene.place.turn ? 1 : 0))],
  first: [["g"], "First turn", (scene) => stepTo(scene, 1)],
  last: [["G"], "Last turn, and follow it", ({ place }) => shift({ ...place, turn: null })],
  left: [["h", "ArrowLeft"], "Previous path from this turn", (scene) => sidestep(scene, -1)],
  right: [["l", "ArrowRight"], "Next path from this turn", (scene) => sidestep(scene, 1)],
  down: [["J"], "Next conversation", () => conversations.step(1)],
  up: [["K"], "Previous conversation", () => conversations.step(-1)],
  search: [["/"], "Search", search],
  unfold: [["o"], "Open or close the turn's folds", unfold],
  state: [["s"], "State and artifacts at this turn", state],
  compare: [["c"], "Compare with another path", compare],
  fork: [["f"], "Fork from this turn", fork],
  edit: [["e"], "Edit this turn", edit],
  reset: [["r"], "Reset the branch to this turn", reset],
  undo: [["u"], "Undo", (scene) => takeBack(scene, "undo", "Undid")],
  redo: [["U"], "Redo", (scene) => takeBack(scene, "redo", "Redid")],
  copy: [["y"], "Copy a link to this turn", copy],
  theme: [["t"], "Light or dark", theme],
  help: [["?"], "These shortcuts", help],
  prune: [[], "", prune],
  menu: [[], "", () => document.body.classList.toggle("with-menu")],
};

function stepTo({ place, tip }, turn) {
  if (turn >= 1 && turn <= tip.turn && !place.vs) shift({ ...place, turn });
}

function sidestep({ turn }, by) {
  const place = tree.alternatives(turn?.id).beside(by);
  if (place) go(place);
}

function search() {
  document.body.classList.add("with-menu");
  byId("search").select();
}

function unfold({ turn }) {
  const folds = [...(turn?.element.querySelectorAll("details") ?? [])];
  const open = folds.some((details) => !details.open);
  folds.forEach((details) => (details.open = open));
}

async function state({ turn }) {
  if (!turn) return;
  const [values, { artifacts }] = await Promise.all([getExact(path`/api/turns/${turn.id}/state`), get(path`/api/turns/${turn.id}`)]);
  const entries = Object.entries(values);
  dialog(`State at turn ${turn.number}`, [
    entries.length > 0 ? members(entries) : h("p.quiet", "This turn has no state."),
    artifacts.length > 0 && h("dl", h("dt", "artifacts"), h("dd", artifacts.map((name) => download(turn.id, name)))),
  ]);
}

function compare({ place, tip }) {
  if (place.vs) return go({ ...place, vs: null });
  const others = tree.tips().filter(({ row }) => !tip.id?.startsWith(row.id));
  const list = h("div.choices");
  const choice = ({ revision, name, row }) =>
    h(
      "a.item",
      { href: link({ ...place, turn: null, vs: revision }), onclick: () => box.close() },
      h("div.line", h("b", name), h("small.quiet", count(row.turn, "turn"))),
      h("div.line.quiet", h("span", unmarked(row.text))),
    );
  const filter = (text) => list.replaceChildren(...others.filter(({ name }) => name.includes(text)).slice(0, CHOICES).map(choice));
  const input = h("input", { name: "name", placeholder: "A fork below, or any branch, tag or commit", autocomplete: "off", oninput: () => filter(input.value) });
  const submit = async ({ name }) => {
    if (list.firstChild) return list.firstChild.click();
    await get(path`/api/turns/${name || "HEAD"}/log`, { limit: 1 });
    go({ ...place, turn: null, vs: name || "HEAD" });
  };
  filter("");
  const box = dialog("Compare with", [input, list], { confirm: "Compare", submit });
}

function fork({ place, turn, refresh }) {
  if (!turn) return;
  const input = h("input", { name: "name", required: true, autocomplete: "off", value: `${place.branch ?? "fork"}-${turn.number}` });
  const submit = async ({ name }) => {
    await send("PUT", path`/api/branches/${name}`, {}, { from: turn.id });
    go({ branch: name });
    refresh();
  };
  dialog(`Fork from turn ${turn.number}`, h("label", "The new branch's name", input), { confirm: "Fork", submit });
  input.select();
}

async function edit(scene) {
  const { place, turn } = scene;
  if (!turn || !place.branch || place.at || place.vs) return toast("Only a branch's own turns can be edited. Fork first.");
  const original = await get(path`/page/${turn.id}/text`);
  const area = h("textarea", { name: "text", rows: 10, "aria-label": "Text" }, original);
  const untouched = area.value;
  const submit = async ({ truncate }) => {
    // A text area changes line endings even when nothing was typed.
    const edit = { verb: "edit", turn: turn.id, text: area.value === untouched ? original : area.value, truncate: Boolean(truncate) };
    // Turns that come while the reader types are kept, so only cutting them off needs the old tip.
    const seen = truncate ? scene : { ...scene, branchTip: undefined };
    const { id, notices } = await write(seen, "rewrite", edit, { turn: turn.number });
    offerUndo(scene, id, [`Edited turn ${turn.number}.`, ...notices].join(" "));
  };
  const truncate = h("label.check", h("input", { type: "checkbox", name: "truncate" }), "Leave the later turns behind, to ask again");
  dialog(`Edit turn ${turn.number}`, [area, truncate], { confirm: "Save", submit });
}

async function reset(scene) {
  const { place, turn, branchTip } = scene;
  if (!turn || !place.branch || place.vs) return toast("There is no branch here to reset. Fork instead.");
  if (turn.id === branchTip) return toast(`${place.branch} is already at this turn.`);
  await write(scene, "reset", { to: turn.id });
  offerUndo(scene, turn.id, `${place.branch} is now at turn ${turn.number}. Nothing was deleted, and no file was touched.`);
}

async function takeBack(scene, verb, done) {
  if (!scene.place.branch) return;
  const { operation } = await write(scene, verb);
  toast(`${done} “${operation.command}”.`);
}

function prune({ place, tip, refresh }) {
  const submit = async () => {
    await send("POST", path`/api/turns/${tip.id}/prune`);
    go({ branch: place.branch });
    refresh();
  };
  const text = "It leaves the graph and the search. Its turns stay in the store until `convo gc --expire`.";
  dialog("Prune this abandoned path?", h("p", text), { confirm: "Prune", submit });
}

async function write({ place: { branch }, branchTip, refresh }, verb, body, then = {}) {
  const result = await send("POST", path`/api/branches/${branch}/${verb}`, { expect: branchTip }, body);
  go({ branch, ...then });
  await refresh();
  return result;
}

/** The button stays with this write, wherever the reader goes meanwhile. */
function offerUndo(scene, branchTip, text) {
  toast(text, h("button", { onclick: () => takeBack({ ...scene, branchTip }, "undo", "Undid") }, "Undo"));
}

async function copy({ turn }) {
  if (!turn) return;
  const url = new URL(link({ at: turn.id }), location.href).href;
  if (!navigator.clipboard) return dialog(`Link to turn ${turn.number}`, h("input", { value: url, readonly: true }));
  await navigator.clipboard.writeText(url);
  toast(`Copied a link to turn ${turn.number}.`);
}

function theme() {
  const current = localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("theme", current === "dark" ? "light" : "dark");
  applyTheme();
}

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

function help() {
  const arrows = { ArrowLeft: "←", ArrowRight: "→" };
  const row = ([keys, text]) => text && h("div", h("span", text), keys.map((key) => h("kbd", arrows[key] ?? key)));
  dialog("Shortcuts", h("div.keys", Object.values(actions).map(row)));
}

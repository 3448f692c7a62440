// Draws the place that the address names, and draws it again when the address or the store changes.

import { actions, applyTheme } from "./actions.js";
import { get, path, takeToken } from "./api.js";
import { Chat } from "./chat.js";
import * as conversations from "./conversations.js";
import { byId, count, fold, h, toast } from "./dom.js";
import { here, link, revision, shift } from "./place.js";
import * as tree from "./tree.js";
import { differences } from "./turn.js";

const POLL_MS = 500;
const NO_TURNS = { id: null, turn: 0 };

/** What is on the screen. */
let shown = { place: {}, tip: NO_TURNS };
/** The chats on the stage, and what they were made for. */
let stage = {};
let isTreeStale = true;
let drawings = 0;

async function draw() {
  const [place, ticket] = [here(), ++drawings];
  conversations.markCurrent();
  try {
    if (!place.branch && !place.at) return await openLatest();
    const [status, tip] = await locate(place);
    const isNewTree = isTreeStale || !tree.has(tip.id);
    const rows = isNewTree && tree.fetchRows(place.branch ? `${place.branch}@` : place.at);
    const parting = place.vs && (await get(path`/page/${revision(place)}/parting`, { from: place.vs }));
    if (ticket !== drawings) return;
    shown = { place, tip, branchTip: status?.id ?? "0" };
    const turn = Math.min(Number(place.turn), tip.turn) || undefined;
    // A large tree takes longer to come than the chat, which does not wait for it.
    const [fetched] = await Promise.all([rows, parting ? drawBoth(place, tip, parting) : drawChat(place, tip, turn)]);
    if (ticket !== drawings) return;
    if (fetched) tree.setRows(fetched);
    isTreeStale = false;
    tree.select(tip.id, turn ?? tip.turn);
    stage.chat?.turns.forEach(addAlternatives);
    drawHeader(place, tip, status);
  } catch (error) {
    if (ticket === drawings) drawProblem(error);
  }
}

/** The branch's status, and the last turn to read. */
async function locate({ branch, at }) {
  const status = branch && (await get(path`/api/branches/${branch}`));
  if (!at) return [status, status];
  const { items } = await get(path`/api/turns/${at}/log`, { limit: 1 });
  return [status, items[0] ?? NO_TURNS];
}

async function openLatest() {
  const { items } = await get("/api/branches", { recent: true, limit: 1 });
  if (items.length > 0) return shift({ branch: items[0].name });
  const ways = h("pre", "convo import ~/.claude/projects\nconvo commit --user 'Hello'");
  drawNotice("No conversations yet", h("p", "Record one, and it appears here at once."), ways);
}

function setStage(key, make) {
  if (stage.key === key) return;
  stage = { key, ...make() };
  byId("stage").replaceChildren(stage.element);
}

async function drawChat(place, tip, turn) {
  if (tip.turn === 0) return setStage("empty", () => ({ element: h("div.notice", h("h2", "No turns on this branch")) }));
  setStage(`chat ${revision(place)}`, () => {
    const chat = new Chat(1, addAlternatives);
    return { chat, element: chat.element };
  });
  await stage.chat.show(tip, turn);
}

async function drawBoth(place, tip, { shared, other }) {
  const sides = [tip, other];
  setStage(`both ${link(place)} ${shared.id} ${sides.map((side) => side.turn > shared.turn)}`, () => {
    const chats = sides.map(() => new Chat(shared.turn + 1, () => {}));
    const side = (chat, index) => {
      const name = index === 0 ? (place.at ?? place.branch) : place.vs.replace(/@$/, "");
      const isEmpty = sides[index].turn === shared.turn;
      return h("section", h("h3", name), isEmpty ? h("p.notice.quiet", "It ends where they part.") : chat.element);
    };
    const text = shared.turn > 0 ? `They share ${count(shared.turn, "turn")}, and part after that.` : "They share no turn.";
    const compared = (title, only) => fold("change", h("b", title), () => differences(stage.otherId ?? "0", { from: shown.tip.id ?? "0", only }));
    const top = h("div.parting", h("p.quiet", text), compared("How the state differs", "state"), compared("How the files differ", "files"));
    return { chats, element: h("div.both", top, chats.map(side)) };
  });
  stage.otherId = other.id;
  await Promise.all(stage.chats.map((chat, index) => chat.show(sides[index], shared.turn + 1)));
}

/** `‹ 2 / 3 ›` on a turn where the conversation forks. */
function addAlternatives(element) {
  const { position, length } = tree.alternatives(element.dataset.id);
  const arrow = (action, text, disabled) => h("button", { "data-action": action, "aria-label": actions[action][1], disabled }, text);
  const pager = [arrow("left", "‹", position === 0), `${position + 1} / ${length}`, arrow("right", "›", position === length - 1)];
  element.querySelector(".alternatives").replaceChildren(...(length > 1 ? pager : []));
}

function drawHeader(place, tip, status) {
  const isAbandoned = Boolean(place.at) && tree.isAbandoned(tip.id);
  const title = !place.at ? place.branch : isAbandoned ? "Abandoned path" : place.at.slice(0, 8);
  const { tokens, queued, pending_calls: calls } = tip;
  const facts = [
    count(tip.turn, "turn"),
    tokens?.count > 0 && `${tokens.estimated ? "~" : ""}${count(tokens.count, "token")}`,
    queued > 0 && `${queued} queued`,
    calls?.length > 0 && `waiting on ${count(calls.length, "call")}`,
  ];
  setTitle(title, facts.filter(Boolean).join(" · "));
  const tools = byId("tools");
  const tool = (action) => tools.querySelector(`[data-action=${action}]`);
  tools.hidden = false;
  tool("prune").hidden = !isAbandoned;
  tool("state").hidden = Boolean(place.vs);
  tool("undo").hidden = tool("redo").hidden = !status;
  tool("compare").textContent = place.vs ? "Stop comparing" : "Compare";
  document.body.classList.toggle("comparing", Boolean(place.vs));
  document.body.classList.toggle("off-branch", Boolean(place.at));
  document.body.classList.toggle("no-branch", !status);
}

function setTitle(title, subtitle) {
  byId("title").textContent = title;
  byId("subtitle").textContent = subtitle;
  document.title = title ? `${title} · convo` : "convo";
}

function drawNotice(title, ...content) {
  shown = { place: {}, tip: NO_TURNS };
  setStage(Symbol(), () => ({ element: h("div.notice", h("h2", title), content) }));
  setTitle("", "");
  byId("tools").hidden = true;
  tree.setRows([]);
  tree.select();
}

function drawProblem(error) {
  if (error.status === 401) drawNotice("This page needs its link", h("p", "Open the link that ", h("code", "convo serve"), " printed. It holds the token."));
  else drawNotice(error.message, h("p", h("a", { href: "#" }, "Go to the latest conversation")));
}

function refresh() {
  isTreeStale = true;
  return Promise.all([conversations.refresh(), draw()]);
}

/** Any change to the store is an operation, so the latest one's number says whether to draw again. */
async function watch() {
  let seen;
  for (;;) {
    const started = performance.now();
    try {
      const latest = document.hidden && seen ? seen : await get("/page/latest");
      if (latest !== seen) await refresh();
      seen = latest;
      byId("live").textContent = byId("live").className = "live";
    } catch (error) {
      if (error.status) drawProblem(error);
      seen = undefined;
      byId("live").textContent = byId("live").className = "offline";
    }
    // Beside a busy agent and a large store, the page takes no more than a third of the time.
    await new Promise((resume) => setTimeout(resume, Math.max(POLL_MS, 2 * (performance.now() - started))));
  }
}

/** Runs an action on the turn that holds `target`, or else on the selected turn. */
function act(name, target) {
  const { tip } = shown;
  const element = target?.closest(".turn") ?? stage.chat?.turn(Math.min(Number(here().turn ?? tip.turn), tip.turn));
  const turn = element && { element, id: element.dataset.id, number: Number(element.dataset.turn) };
  actions[name][2]({ ...shown, turn, refresh });
}

addEventListener("click", ({ target }) => {
  const name = target.closest("[data-action]")?.dataset.action;
  const turn = target.closest(".turn")?.dataset.turn;
  const isPlainClick = !target.closest("a, button, summary") && getSelection().isCollapsed;
  if (name) act(name, target);
  else if (turn && isPlainClick && !here().vs) shift({ ...here(), turn });
});

addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, textarea") || document.querySelector("dialog[open]");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const name = Object.keys(actions).find((name) => actions[name][0].includes(event.key));
  if (!name) return;
  event.preventDefault();
  act(name);
});

addEventListener("hashchange", () => {
  takeToken();
  document.body.classList.remove("with-menu");
  draw();
});

addEventListener("unhandledrejection", ({ reason }) => toast(reason.message));

takeToken();
applyTheme();
watch();

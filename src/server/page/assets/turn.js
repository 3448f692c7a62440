// One turn as part of a chat: its messages, and folds for its tool calls and for what it changed.

import { getExact, parseExact, path, request } from "./api.js";
import { count, fold, h, when } from "./dom.js";
import { link } from "./place.js";

const LONGEST_CODE = 20_000;
const LONGEST_PATCH_LINES = 3000;
const SUMMARY_LENGTH = 160;
const NAMES_IN_SUMMARY = 8;
const SPEAKERS = { user: "User", assistant: "Assistant", system: "System", tool: "Tool" };
const FOLDED = { system: "System prompt", setup: "Tools and settings", compaction: "Compaction" };

export function drawTurn(turn) {
  const speaker = turn.roles.find((role) => role !== "system") ?? turn.roles[0];
  const button = (action, text) => h("button", { "data-action": action }, text);
  const model = typeof turn.metadata.model === "string" && turn.metadata.model;
  const header = h(
    "header",
    h("b", SPEAKERS[speaker] ?? "No messages"),
    h("span.quiet", `turn ${turn.turn}`),
    h("span.quiet.detail", when(turn.time)),
    [turn.author, model].map((text) => text && h("span.quiet.detail", text)),
    h("span.alternatives"),
    h("span.buttons", button("fork", "Fork"), button("edit", "Edit"), button("reset", "Reset here"), button("copy", "Link")),
  );
  return h(
    "article.turn",
    { "data-id": turn.id, "data-turn": turn.turn },
    header,
    turn.description && h("p.description", turn.description),
    withResultsInCalls(turn.messages).map(drawMessage),
    turn.links.map(({ kind, name, commit }) => h("a.tie", { href: link({ at: commit }) }, `${kind} ${name ?? commit.slice(0, 8)} →`)),
    changes(turn),
  );
}

function withResultsInCalls(messages) {
  const waiting = [];
  for (const message of messages) {
    message.parts = message.parts.filter((part) => {
      if (part.type === "call") waiting.push(part);
      const index = part.type === "result" ? waiting.findIndex((call) => call.id === part.id && (part.id || call.name === part.name)) : -1;
      if (index >= 0) waiting.splice(index, 1)[0].result = part;
      return index < 0;
    });
  }
  return messages.filter((message) => message.parts.length > 0);
}

function drawMessage({ role, channel, labels, parts }) {
  const folded = FOLDED[role] ?? (labels.includes("injected") && "Added by the agent");
  if (folded) return fold("aside", h("b", folded), () => parts.map(drawPart));
  const tags = [channel && `#${channel}`, ...labels].filter(Boolean).map((text) => h("span.chip", text));
  return h(`div.message.${role}`, tags.length > 0 && h("div.tags", tags), parts.map(drawPart));
}

function drawPart(part) {
  switch (part.type) {
    case "prose":
      return prose(part.html);
    case "code":
      return code(part.text);
    case "image":
      return h("img", { src: part.url, alt: part.name });
    case "attachment":
      return h("span.chip", part.name);
    case "thinking":
      return part.text && fold("aside", [h("b", "Thinking"), gist(part.text)], () => h("p.thought", part.text));
    case "call":
      return call(part);
    case "result":
      return fold("tool", [h("b", part.name ?? "Result"), outcome(part)], () => part.parts.map(drawPart));
    default:
      return fold("tool", h("b", part.name), () => code(part.text));
  }
}

/** The only markup that comes from the server, whose renderer writes no tag or attribute of the text's own. */
function prose(html) {
  const element = h("div.prose", { dir: "auto" });
  element.innerHTML = html;
  for (const anchor of element.querySelectorAll("a")) {
    Object.assign(anchor, { target: "_blank", rel: "noopener noreferrer", title: anchor.href });
  }
  return element;
}

export function code(text) {
  const block = h("pre", text.slice(0, LONGEST_CODE));
  const more = h("button", { onclick: () => block.replaceChildren(text) }, `Show all ${count(text.length, "character")}`);
  if (text.length > LONGEST_CODE) block.append("\n", more);
  return block;
}

const gist = (text) => h("span.gist", text.slice(0, SUMMARY_LENGTH));

const outcome = (result) => (!result ? h("span.chip.waiting", "no result") : result.failed && h("span.chip.failed", "failed"));

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** An object's members, each under its name. */
export const members = (entries) => h("dl", entries.map(([key, value]) => [h("dt", key), h("dd", code(asText(value)))]));

function call({ name, text, result }) {
  let entries;
  try {
    const value = parseExact(text);
    entries = value.constructor === Object && Object.entries(value);
  } catch {
    // Some tools take free text.
  }
  const summary = entries ? entries.map(([, value]) => asText(value)).join("  ") : text;
  return fold("tool", [h("b", name), gist(summary), outcome(result)], () => [
    entries ? members(entries) : code(text),
    result && h("dl", h("dt", "result"), h("dd", result.parts.map(drawPart))),
  ]);
}

function changes({ id, state, artifacts, files }) {
  const lazily = (title, names, only) => {
    const summary = [h("b", title), gist(names.slice(0, NAMES_IN_SUMMARY).join(", "))];
    return names.length > 0 && fold("change", summary, () => differences(id, { only }));
  };
  const title = state.length === 0 ? "Artifacts" : artifacts.length === 0 ? "State" : "State and artifacts";
  return [lazily(title, [...state, ...artifacts], "state"), lazily(count(files.length, "file"), files.map((file) => file.path), "files")];
}

/** A page of what differs at a turn, and a button for the next page. */
export async function differences(id, query) {
  const { items, next } = await getExact(path`/api/turns/${id}/diff`, { limit: 30, ...query });
  const onclick = async () => more.replaceWith(await differences(id, { ...query, cursor: next }));
  const more = next && h("button", { onclick }, "Show more");
  const drawn = items.map((item) => ({ file, state: stateChange, artifact })[item.kind](item, id));
  return h("div", drawn.length > 0 ? drawn : h("p.quiet", "No difference."), more);
}

const patch = (title, lines) => h("div.patch", h("div.patch-title", title), h("div.patch-lines", lines));

function file({ path: name, change, patch: text }) {
  const lines = (text ?? "").trimEnd().split("\n");
  const start = lines.findIndex((line) => line.startsWith("@@"));
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const body = lines.slice(start < 0 ? 1 : start);
  const drawn = body.slice(0, LONGEST_PATCH_LINES).map((line) => h(`div.${kinds[line[0]] ?? "same"}`, line));
  const rest = body.length - drawn.length;
  return patch([name, h("span.quiet", change)], [drawn, rest > 0 && h("div.hunk", `and ${count(rest, "more line")}`)]);
}

function stateChange({ key, change, before, after }) {
  const lines = (value, isThere) => (isThere ? JSON.stringify(value, null, 2).split("\n") : []);
  const [old, now] = [lines(before, change !== "added"), lines(after, change !== "removed")];
  // What both sides start and end with is left out, so a list that has grown shows only what it gained.
  const isSame = (a, b) => a !== undefined && a.replace(/,$/, "") === b?.replace(/,$/, "");
  while (isSame(old.at(-1), now.at(-1))) [old, now].forEach((side) => side.pop());
  let shared = 0;
  while (isSame(old[shared], now[shared])) shared += 1;
  const side = (all, kind, sign) => all.slice(shared, shared + LONGEST_PATCH_LINES).map((line) => h(`div.${kind}`, `${sign} ${line}`));
  return patch([key, h("span.quiet", change)], [shared > 0 && h("div.hunk", "…"), side(old, "removed", "-"), side(now, "added", "+")]);
}

function artifact({ key, change, after }, id) {
  const size = after && h("span.quiet", count(Number(JSON.stringify(after.bytes)), "byte"));
  return patch([after ? download(id, key) : key, h("span.quiet", change), size]);
}

/** An artifact is only ever saved, never shown, whatever it holds. */
export function download(id, name) {
  const onclick = async () => {
    const response = await request("GET", path`/api/turns/${id}/artifacts/${name}`);
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  };
  return h("button.download", { type: "button", onclick, title: "Download" }, `↓ ${name}`);
}

// A conversation as a scrolling chat. It holds a window of turns, which slides as the reader scrolls.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { drawTurn } from "./turn.js";

const STEP = 25;
const MOST_TURNS = 150;
/** More turns are fetched when the reader is this many pixels from either end. */
const MARGIN = 900;

export class Chat {
  /** The window never opens before turn `floor`. `decorate` is called with each turn's element. */
  constructor(floor, decorate) {
    this.list = h("div.turns");
    this.element = h("div.chat", { tabindex: -1, onscroll: () => this.#slide() }, this.list);
    Object.assign(this, { floor, decorate, tip: { id: null, turn: 0 }, asked: 0, isBusy: false });
  }

  get turns() {
    return [...this.list.children];
  }

  turn(number) {
    return this.turns.find((element) => Number(element.dataset.turn) === number);
  }

  /** Shows the conversation that ends at `tip`. With no `turn`, a reader at the end stays at the end. */
  async show(tip, turn) {
    const [first, last] = this.#window();
    const isAtEnd = !first || (last === this.tip.turn && this.#roomBelow() < 80);
    const hasMoved = turn !== this.asTurn;
    const target = turn ? hasMoved && turn : (hasMoved || isAtEnd || first > tip.turn) && tip.turn;
    const isNewTip = tip.id !== this.tip.id;
    Object.assign(this, { tip, asTurn: turn });
    if (target && (isNewTip || !this.turn(target))) {
      if (!(await this.#load(target - STEP, target + STEP))) return;
    } else if (isNewTip) {
      if (!(await this.#load(first, Math.min(last + STEP, first + MOST_TURNS)))) return;
    }
    for (const element of this.turns) {
      element.ariaCurrent = Number(element.dataset.turn) === turn ? "true" : null;
      this.decorate(element);
    }
    if (target && !turn) this.element.scrollTop = this.element.scrollHeight;
    else if (target) this.#reveal(this.turn(target));
    this.#slide();
  }

  #reveal(element) {
    if (!element) return;
    const [box, frame] = [element, this.element].map((one) => one.getBoundingClientRect());
    const isNear = box.bottom > frame.top - box.height && box.top < frame.bottom + box.height;
    element.scrollIntoView({ block: box.height > frame.height * 0.8 ? "start" : isNear ? "nearest" : "center" });
  }

  #window() {
    return [this.list.firstChild, this.list.lastChild].map((element) => Number(element?.dataset.turn ?? 0));
  }

  #roomBelow() {
    return this.element.scrollHeight - this.element.scrollTop - this.element.clientHeight;
  }

  async #slide() {
    const [first, last] = this.#window();
    if (this.isBusy || !first) return;
    if (first > this.floor && this.element.scrollTop < MARGIN) {
      await this.#load(first - STEP, Math.min(last, first - STEP + MOST_TURNS));
    } else if (last < this.tip.turn && this.#roomBelow() < MARGIN) {
      await this.#load(Math.max(first, last + STEP - MOST_TURNS), last + STEP);
    }
  }

  /** Makes these turns the window, unless a later request overtakes this one. */
  async #load(from, to) {
    const [first, last] = [Math.max(from, this.floor), Math.min(to, this.tip.turn)];
    const ticket = ++this.asked;
    this.isBusy = true;
    try {
      const turns = last < first ? [] : await get(path`/page/${this.tip.id}/chat`, { first, limit: last - first + 1 });
      if (ticket === this.asked) this.#place(turns);
      return ticket === this.asked;
    } finally {
      if (ticket === this.asked) this.isBusy = false;
    }
  }

  /** A turn that is already here stays untouched, with its open folds and its place on the screen. */
  #place(turns) {
    const wanted = new Set(turns.map((turn) => turn.id));
    const anchor = this.turns.find((element) => wanted.has(element.dataset.id));
    const level = anchor?.getBoundingClientRect().top;
    this.turns.forEach((element) => wanted.has(element.dataset.id) || element.remove());
    let next = this.list.firstChild;
    for (const turn of turns) {
      if (next?.dataset.id === turn.id) next = next.nextSibling;
      else this.decorate(this.list.insertBefore(drawTurn(turn), next));
    }
    if (anchor) this.element.scrollTop += anchor.getBoundingClientRect().top - level;
  }
}

// Builds elements. A string always becomes text, so nothing that a message says can become markup.

export const byId = (id) => document.getElementById(id);

/** `h("a.chip", {href}, "main")`. The attributes may be left out, and so may any child. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

export function svg(tag, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), children);
}

function fill(element, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A preview without its Markdown marks, or the JSON that opens a call's arguments. */
export const unmarked = (text) => text.replace(/\*\*|`|^#+ /g, "").replace(/^(\S+)\(\{"\w+": ?"?(.*?)("?\}\))?$/, "$1 $2") || "No text";

/** The time of day if it was today, and else the date. */
export function when(text) {
  if (!text) return null;
  const [time, now] = [new Date(text), new Date()];
  const year = time.getFullYear() === now.getFullYear() ? undefined : "numeric";
  const style = time.toDateString() === now.toDateString() ? { timeStyle: "short" } : { month: "short", day: "numeric", year };
  return h("time", { datetime: text, title: time.toLocaleString() }, time.toLocaleString(undefined, style));
}

/** A fold whose content is made when it is first opened. */
export function fold(kind, summary, content) {
  const body = h("div.folded");
  const open = async () => {
    try {
      body.replaceChildren(h("div", await content()));
    } catch (error) {
      body.replaceChildren(h("p.problem", error.message));
    }
  };
  const details = h(`details.${kind}`, h("summary", summary), body);
  details.addEventListener("toggle", open, { once: true });
  return details;
}

let toastTimer;

export function toast(text, ...extras) {
  const box = byId("toast");
  box.replaceChildren(h("span", text), ...extras);
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), 8000);
}

/** Shows a dialog. With `submit`, it stays open, showing the error, until that succeeds. */
export function dialog(title, content, { confirm, submit } = {}) {
  const problem = h("p.problem", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit(Object.fromEntries(new FormData(form)));
      box.close();
    } catch (error) {
      problem.textContent = error.message;
    }
  };
  const onkeydown = (event) => submit && event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const cancel = h("button", { type: "button", onclick: () => box.close() }, submit ? "Cancel" : "Close");
  const buttons = h("footer", cancel, submit && h("button.primary", confirm));
  const form = h("form", { onsubmit, onkeydown }, h("h2", title), content, problem, buttons);
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, form);
  document.body.append(box);
  box.showModal();
  return box;
}

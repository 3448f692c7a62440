// Where the reader is. The address holds all of it, so every view has a link and the back button works.
//
//   branch   the conversation, and what Reset and Undo act on
//   at       a commit to read up to instead, such as the tip of an abandoned path
//   turn     the selected turn's number; without one the view follows the tip
//   vs       a revision to show side by side

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function link(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value != null))}`;
}

export function go(place) {
  location.hash = link(place);
}

/** Moves without leaving a step in the browser's history. */
export const shift = (place) => location.replace(link(place));

/** With `@`, a branch that is named like a number is still a branch. */
export const revision = ({ branch, at }) => at ?? `${branch}@`;

// Gives each state a shape of its own, so that none is told by colour alone.

const outlines = {
  good: "M3 8.5l3.2 3.2L13 4.5",
  bad: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  drained: "M5.5 3.5v9M10.5 3.5v9",
  standby: "M8 2l6 6-6 6-6-6z",
  waiting: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.3l2 1.4",
  note: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 7.5V11M8 5.2v.01",
};

/** @typedef {keyof typeof outlines} Tone */

const svg = "http://www.w3.org/2000/svg";

/** @param {Tone} tone */
export function icon(tone) {
  const path = document.createElementNS(svg, "path");
  path.setAttribute("d", outlines[tone]);
  const picture = document.createElementNS(svg, "svg");
  const attributes = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true", "data-key": tone };
  for (const [name, value] of Object.entries(attributes)) picture.setAttribute(name, value);
  picture.append(path);
  return picture;
}

// Links the pages of a list. A page's token is in the address, so it can be shared.

import { h } from "./dom.js";
import { hrefWith } from "./links.js";
import { panel } from "./widgets.js";

export const pageSize = "50";
const longPage = 20;

/** @type {Map<string, string>} The API pages forwards only, so this remembers the way back. */
const cameFrom = new Map();

/**
 * @param {string} title
 * @param {{token?: string, nextToken: string, rows: number}} page
 * @param {Child[]} body
 */
export function pagedPanel(title, { token, nextToken, rows }, ...body) {
  const element = panel(title, pager(token, nextToken), body, rows > longPage && pager(token, nextToken));
  // The title may hold a count, and a new count does not make it another panel.
  element.dataset.key = "list";
  return element;
}

/**
 * @param {string | undefined} token This page's.
 * @param {string} nextToken
 */
function pager(token, nextToken) {
  const [here, next] = [hrefWith({ page: token }), hrefWith({ page: nextToken })];
  if (nextToken) cameFrom.set(next, here);
  /** @type {(label: string, to: string | undefined) => Child} */
  const step = (label, to) => to && h("a", { class: "button", href: to, "data-key": label }, label);
  return (
    (token || nextToken) &&
    h(
      "nav",
      { class: "pager", "aria-label": "Pages" },
      step("First", token && hrefWith({})),
      step("Previous", token && cameFrom.get(here)),
      step("Next", nextToken && next),
    )
  );
}

// Updates the page in place, so that a refresh keeps the focus, the selection and what was typed.

import { byId, nodesOf } from "./dom.js";

const handlers = /** @type {const} */ (["onclick", "oninput", "onchange", "onfocus", "onsubmit"]);

/**
 * Makes parent hold content. An element with a data-key is reused only for the same key, so
 * a focused button never comes to stand for another row.
 * @param {Element} parent
 * @param {Child} content
 */
export function patch(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, nodesOf(content));
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    (focused.isConnected ? focused : byId("heading")).focus({ preventScroll: true });
  }
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function patchChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const children = wanted.map((fresh) => {
    const old = spare.get(identity(fresh))?.pop();
    if (old instanceof HTMLElement && fresh instanceof HTMLElement) patchElement(old, fresh);
    else if (old instanceof Text && old.data !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old ?? fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function patchElement(old, fresh) {
  if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) {
    const linkChanged = old.defaultValue !== fresh.defaultValue;
    if (linkChanged && old.value.trim() !== fresh.defaultValue) old.value = fresh.defaultValue;
    old.checked = fresh.checked;
  }
  const chosen = fresh instanceof HTMLSelectElement ? fresh.value : "";
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) if (old[name] !== fresh[name]) Reflect.set(old, name, fresh[name]);
  patchChildren(old, [...fresh.childNodes]);
  if (old instanceof HTMLSelectElement && old.value !== chosen) old.value = chosen;
}

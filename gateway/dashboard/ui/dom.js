// Builds elements. Text only ever becomes a text node, never markup.

/** @typedef {Record<string, string | boolean | undefined | ((event: Event) => void)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes A function is an event handler, such as onclick.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
export function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (!child) return [];
  return [typeof child === "string" ? document.createTextNode(child) : child];
}

/** @param {string} id An id in index.html. */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(children: Child[], separator?: string) => Child} */
export const joined = (children, separator = ", ") => children.map((child, i) => [i > 0 && separator, child]);

// Keyboard shortcuts, and the dialog that lists them.

import { openDialog } from "../ui/dialog.js";
import { byId, h, joined } from "../ui/dom.js";
import { href } from "../ui/links.js";
import { sections } from "./sections.js";

export function bindKeys() {
  byId("skip").onclick = () => byId("heading").focus();
  byId("keys").onclick = listKeys;
  let previous = "";
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input:not([type=checkbox]), select");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const section = previous === "g" && sections.find(({ key }) => key === event.key);
    previous = event.key;
    if (section) location.hash = href(section.path);
    else if (event.key === "/") byId("controls").querySelector("input")?.focus();
    else if (event.key === "?") listKeys();
    else return;
    event.preventDefault();
  });
}

function listKeys() {
  /** @type {(label: string, ...keys: string[]) => HTMLElement} */
  const row = (label, ...keys) => {
    const caps = keys.map((key) => h("kbd", {}, key));
    return h("div", {}, h("dt", {}, label), h("dd", {}, joined(caps, " then ")));
  };
  const rows = [sections.map(({ label, key }) => row(label, "g", key)), row("Search", "/"), row("This list", "?")];
  openDialog({ title: "Keyboard shortcuts", body: h("dl", { class: "keys" }, rows) });
}

// Switches between the system's theme, light and dark, and remembers the choice.

import { byId } from "../ui/dom.js";

const key = "routebook.theme";
const themes = ["auto", "light", "dark"];

export function bindThemeButton() {
  const button = byId("theme");
  let index = Math.max(0, themes.indexOf(localStorage.getItem(key) ?? ""));
  const apply = () => {
    document.documentElement.dataset.theme = themes[index];
    button.textContent = `Theme: ${themes[index]}`;
  };
  button.onclick = () => {
    index = (index + 1) % themes.length;
    localStorage.setItem(key, themes[index]);
    apply();
  };
  apply();
}

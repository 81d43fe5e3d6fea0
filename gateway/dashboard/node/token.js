// Keeps the bearer token for as long as the tab lives.

const key = "routebook.token";

/** @type {(() => void)[]} */
const listeners = [];

export const token = () => sessionStorage.getItem(key) ?? "";

/** @param {string} value Empty signs out. */
export function setToken(value) {
  if (value) sessionStorage.setItem(key, value);
  else sessionStorage.removeItem(key);
  for (const listener of listeners) listener();
}

/** @param {() => void} listener */
export function onToken(listener) {
  listeners.push(listener);
}

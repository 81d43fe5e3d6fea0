// Words numbers, times and the API's enums.

import { nodeNow } from "../node/api.js";
import { h } from "./dom.js";

const numbers = new Intl.NumberFormat("en");
const clocks = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {number | string} value A string is a 64-bit integer. */
export const number = (value) => numbers.format(BigInt(value));

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Turns TOPIC_KIND_DEAD_LETTER into "Dead letter".
 * @param {string} value
 */
export const enumLabel = (value) =>
  sentenceCase(
    value
      .replace(/^(TOPIC_KIND|EVENT_KIND|DIAGNOSIS|HOLD)_/, "")
      .replaceAll("_", " ")
      .toLowerCase(),
  );

/** @param {string} text */
export const sentenceCase = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Gives the local time, with the day unless that is today.
 * @param {string | number} when
 */
export function clock(when) {
  const date = new Date(when);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clocks.format(date) : `${days.format(date)} ${clocks.format(date)}`;
}

/** @type {(when: string, text?: string) => HTMLElement} */
export const time = (when, text = clock(when)) => h("time", { datetime: when, title: when }, text);

/** @param {string} when */
export function ago(when) {
  const seconds = Math.max(0, (nodeNow() - Date.parse(when)) / 1000);
  if (seconds < 120) return time(when, `${Math.floor(seconds)} s ago`);
  if (seconds < 2 * 3600) return time(when, `${Math.floor(seconds / 60)} min ago`);
  if (seconds < 2 * 86400) return time(when, `${Math.floor(seconds / 3600)} h ago`);
  return time(when, `${Math.floor(seconds / 86400)} days ago`);
}

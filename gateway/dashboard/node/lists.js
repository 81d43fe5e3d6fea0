// Reads the lists that several pages show.

import { call } from "./api.js";

/**
 * @template Item
 * @param {string} name The list's path under v1, and its field in a reply.
 * @param {Params} query
 * @param {AbortSignal} [signal]
 */
async function everyItem(name, query, signal) {
  /** @type {Item[][]} */
  const pages = [];
  let pageToken = "";
  do {
    /** @type {Api.Paged & Record<string, Item[]>} */
    const page = await call(`v1/${name}`, { query: { ...query, pageSize: "10000", pageToken }, signal });
    pages.push(page[name]);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return pages.flat();
}

/**
 * Joins the parts of a cluster that spans pages.
 * @param {AbortSignal} [signal]
 */
export async function listClusters(signal) {
  /** @type {Api.Cluster[]} */
  const parts = await everyItem("clusters", {}, signal);
  return [...Map.groupBy(parts, (part) => part.name).values()].map((same) => ({
    ...same[0],
    groups: same.flatMap((part) => part.groups),
  }));
}

/** @type {(signal: AbortSignal) => Promise<Api.Drain[]>} */
export const listDrains = (signal) => everyItem("drains", {}, signal);

/** @type {(filter: Params, signal: AbortSignal) => Promise<Api.LiveBroker[]>} */
export const listBrokers = (filter, signal) => everyItem("brokers", filter, signal);

/**
 * Returns the newest first.
 * @param {number} count
 * @param {AbortSignal} signal
 */
export async function latestEvents(count, signal) {
  /** @type {{events: Api.Event[]}} */
  const { events } = await call("v1/events", { query: { tail: String(count) }, signal });
  return events.reverse();
}

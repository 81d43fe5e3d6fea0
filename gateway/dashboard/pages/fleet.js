// Joins clusters, drains, standbys and departures into the groups that the overview draws.

import { nodeNow } from "../node/api.js";
import { latestEvents, listBrokers, listClusters, listDrains } from "../node/lists.js";

/** @typedef {Api.Group & {drain?: Api.Drain, standbys: Api.LiveBroker[], departure?: Api.Event}} FleetGroup */

const searchedEvents = 200;
const goneForMs = 15 * 60_000;

/** Puts broker-2 before broker-10. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** @param {Api.Group} group */
export const lacksMaster = ({ members }) => members.length > 0 && members[0].brokerId !== "0";

/**
 * Is zero for a group with nothing to report.
 * @param {FleetGroup} group
 */
export const urgency = (group) =>
  [true, group.standbys.length, group.drain, lacksMaster(group), group.departure].findLastIndex(Boolean);

/**
 * Returns the groups, most urgent first, each cluster's number of topics, and the latest events.
 * A group with no members is there for its drain or its standby, or because it left lately.
 * @param {AbortSignal} signal
 */
export async function loadFleet(signal) {
  const [clusters, drains, standbys, events] = await Promise.all([
    listClusters(signal),
    listDrains(signal),
    listBrokers({ standbyOnly: "true" }, signal),
    latestEvents(searchedEvents, signal),
  ]);
  /** @type {Map<string, FleetGroup>} */
  const byName = new Map(clusters.flatMap(({ groups }) => groups.map((g) => [g.brokerName, { ...g, standbys: [] }])));
  /** @type {(brokerName: string, cluster: string) => FleetGroup} */
  const groupOf = (brokerName, cluster) => {
    const absent = { cluster, brokerName, zone: "", members: [], actingMaster: false, standbys: [] };
    const group = byName.get(brokerName) ?? absent;
    byName.set(brokerName, group);
    return group;
  };
  for (const standby of standbys) groupOf(standby.broker.brokerName, standby.broker.cluster).standbys.push(standby);
  for (const event of events) {
    if (event.kind !== "EVENT_KIND_LEFT" || nodeNow() - Date.parse(event.time) > goneForMs) continue;
    const group = groupOf(event.brokerName, event.cluster);
    if (!group.members.length) group.departure ??= event;
  }
  for (const drain of drains) groupOf(drain.brokerName, "").drain = drain;
  return {
    groups: [...byName.values()].sort((a, b) => urgency(b) - urgency(a) || naturally(a.brokerName, b.brokerName)),
    events,
    topicCounts: new Map(clusters.map(({ name, topicCount }) => [name, topicCount])),
  };
}

// The list of live brokers.

import { call } from "../node/api.js";
import { connection } from "../node/connection.js";
import { h } from "../ui/dom.js";
import { filters, placeFilters } from "../ui/filters.js";
import { number, plural } from "../ui/format.js";
import { groupLink, hrefWith, nameLink } from "../ui/links.js";
import { pagedPanel, pageSize } from "../ui/pager.js";
import { table } from "../ui/table.js";
import { badge, code, emptyNote } from "../ui/widgets.js";
import { brokerKey, dataVersion, hold, lastSeen, observed, role } from "./broker-fields.js";
import { drainButton } from "./drain.js";
import { firstBroker } from "./first-broker.js";

/** @type {Page} */
export const brokersPage = {
  section: "/brokers",
  maxAgeMs: 4000,
  title: () => "Brokers",
  controls: (params) => filters(placeFilters(params)),

  async load({ cluster, group, page }, signal) {
    /** @type {Api.Paged & {brokers: Api.LiveBroker[]}} */
    const { brokers, nextPageToken } = await call("v1/brokers", {
      query: { cluster, brokerName: group, pageToken: page, pageSize },
      signal,
    });
    const [filtered, paged] = [cluster || group, page || nextPageToken];
    if (!brokers.length && !filtered && !paged) return firstBroker();
    const total = paged ? !filtered && connection.status?.counts.brokers : brokers.length;
    return pagedPanel(
      typeof total === "number" ? plural(total, "broker") : "Matching brokers",
      { token: page, nextToken: nextPageToken, rows: brokers.length },
      brokers.length
        ? brokerTable(brokers, !page)
        : emptyNote("No broker matches. Give a cluster's or a group's whole name."),
    );
  },
};

/**
 * @param {Api.LiveBroker[]} brokers In order of cluster, name and id.
 * @param {boolean} firstPage On a later one, the first group's master may be on the page before.
 */
function brokerTable(brokers, firstPage) {
  /** @param {number} i */
  const opensGroup = (i) => brokers[i - 1]?.broker.brokerName !== brokers[i].broker.brokerName;
  /** @type {(live: Api.LiveBroker, i: number) => Child} */
  const group = ({ broker: { brokerName }, drained }, i) => {
    if (!opensGroup(i)) return h("span", { class: "name repeated" }, brokerName);
    const lowest = brokers.find((other) => other.broker.brokerName === brokerName && !other.standby);
    const masterless = (firstPage || i > 0) && lowest && lowest.broker.brokerId !== "0";
    return [
      groupLink(brokerName),
      masterless && [" ", badge("bad", "No master")],
      drained && [" ", badge("drained", "Drained")],
    ];
  };
  return table(brokers, brokerKey, [
    { label: "Group", cell: group },
    { label: "Cluster", cell: ({ broker: { cluster } }) => nameLink(cluster, hrefWith({ cluster })) },
    { label: "Role", cell: role },
    { label: "Advertised", cell: (b) => code(b.broker.address) },
    { label: "Observed", cell: observed },
    { label: "Hold", cell: hold },
    { label: "Last seen", cell: lastSeen },
    { label: "Data version", numeric: true, cell: dataVersion },
    { label: "Topics", numeric: true, cell: (b) => number(b.topicCount) },
    { label: "Action", action: true, cell: (b, i) => opensGroup(i) && drainButton(b.broker.brokerName, b.drained) },
  ]);
}

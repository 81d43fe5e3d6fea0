// The node's recent history.

import { latestEvents } from "../node/lists.js";
import { choiceFilter, filters, textFilter } from "../ui/filters.js";
import { enumLabel, number } from "../ui/format.js";
import { panel } from "../ui/widgets.js";
import { eventList, eventTones } from "./event-list.js";

const searched = 1000;
const maxShown = 200;

/** @param {string} kind */
const inLink = (kind) => kind.replace("EVENT_KIND_", "").toLowerCase();

const kinds = Object.keys(eventTones).map((kind) => [inLink(kind), enumLabel(kind)]);

/** @type {Page} */
export const eventsPage = {
  section: "/events",
  title: () => "Events",
  controls: (params) =>
    filters(
      textFilter("Search", "q", params, { placeholder: "Part of a message" }),
      choiceFilter("Kind", "kind", params, [["", "Any"], ...kinds]),
    ),

  async load({ q = "", kind }, signal) {
    const events = await latestEvents(searched, signal);
    const shown = events
      .filter(
        (event) => (!kind || inLink(event.kind) === kind) && event.message.toLowerCase().includes(q.toLowerCase()),
      )
      .slice(0, maxShown);
    return panel("Newest first", `${number(shown.length)} of the last ${number(events.length)}`, eventList(shown));
  },
};

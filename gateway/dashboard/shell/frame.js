// Draws what surrounds every page: how the node is, and which node it is.

import { nodeNow } from "../node/api.js";
import { connection } from "../node/connection.js";
import { byId, joined } from "../ui/dom.js";
import { sentenceCase, time } from "../ui/format.js";
import { patch } from "../ui/patch.js";
import { badge, code, notice } from "../ui/widgets.js";

export function drawFrame() {
  patch(byId("connection"), stateBadge());
  patch(byId("banner"), [stateBanner(), storageBanner()]);
  patch(byId("about"), about());
}

function stateBadge() {
  switch (connection.state) {
    case "connecting":
      return badge("waiting", "Connecting");
    case "ready":
      return connection.polling ? badge("waiting", "Polling") : badge("good", "Live");
    case "warming":
      return badge("waiting", "Warming up");
    case "lost":
      return badge("bad", "Node lost");
    case "refused":
      return badge("note", "No access");
  }
}

function stateBanner() {
  const { state, status, error } = connection;
  if (state === "lost") {
    const cause = error?.status ? `The reply was: ${error.message}.` : `${location.host} does not answer.`;
    return notice("bad", "Lost the node.", error ? cause : "It is stopping.", " This page keeps trying.");
  }
  if (state !== "warming" || !status?.warmAt) return undefined;
  const until = Date.parse(status.warmAt) > nodeNow() && [" It should be ready at ", time(status.warmAt), "."];
  return notice("waiting", "The node is warming up.", "It takes registrations, but serves no routes yet.", until);
}

function storageBanner() {
  const { state, status } = connection;
  if (state === "lost" || !status?.storageError) return undefined;
  const headline = status.node ? "The node has trouble with etcd." : "The node cannot write to its data folder.";
  return notice("bad", headline, sentenceCase(status.storageError));
}

function about() {
  const { status } = connection;
  if (!status) return location.host;
  const parts = [
    location.host,
    status.node ? `${status.node}, sharing etcd` : "independent node",
    `version ${status.version}`,
    ["started ", time(status.startedAt)],
    ["digest ", code(status.digest.slice(0, 12))],
  ];
  return joined(parts, " · ");
}

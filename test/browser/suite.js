// What every test file starts from: one browser, and a node and a tab for each test.

import { after, before } from "node:test";
import { launch, openTab } from "./browser.js";
import { registerFleet, startNode } from "./node.js";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

export const open = (t, node, hash = "", options = {}) => openTab(t, browser, node.url + hash, options);

export async function startFleet(t, options) {
  const node = await startNode(t, options);
  await registerFleet(node);
  return node;
}

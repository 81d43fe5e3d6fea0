import assert from "node:assert/strict";
import { test } from "node:test";
import { button, heading, link, region, row, shown, visit } from "./browser.js";
import { startNode } from "./node.js";
import { open } from "./suite.js";

const markup = "<img src=x onerror=alert(1)>";

/** Goes through every page by its links, for a topic, a group and a cluster that all have this name. */
async function walk(page, name) {
  const main = page.getByRole("main");
  const step = async (locator) => {
    await shown(locator);
    assert.equal(await page.locator("main img, dialog img").count(), 0);
  };
  await visit(page, "/topics", { cluster: name });
  await link(region(page, "1 topic"), name).first().click();
  await step(heading(page, name));
  await link(row(region(page, "Route"), "Read and write"), name)
    .first()
    .click();
  await step(heading(page, `Group ${name}`));

  await button(page, `Drain ${name}`).click();
  await page.getByLabel("Reason").fill(markup);
  await step(page.getByRole("heading", { name: `Drain ${name}` }));
  await page.getByRole("dialog").getByRole("button", { name: "Drain" }).click();
  await step(main.getByText(`“${markup}”`));

  await visit(page, "/", { cluster: name });
  await step(heading(page, `Cluster ${name}`));
  await step(link(region(page, "Needs attention"), name));
  await visit(page, "/events", { q: name });
  await step(link(region(page, "Newest first"), name));
  await visit(page, "/brokers", { group: name });
  await step(row(region(page, "1 broker"), "Drained").filter({ hasText: name }));
  await visit(page, "/cutover");
  await page.getByLabel("Cluster to retire").selectOption({ value: name });
  await step(main.getByText(/^\.\.?$/.test(name) ? `routebook cluster cutover ${name}` : `to retire ${name}.`));
}

for (const name of [markup, "%RETRY%a/b:drain?c=d&e#f+g 订单", "..", "."]) {
  test(`the name ${name} stays text, and its links work`, async (t) => {
    const node = await startNode(t);
    await node.register(name, name, 0, [name], { broker: { zone: markup, version: markup } });
    await walk(await open(t, node), name);
  });
}

test("a drain's preview shows a topic's name as text", async (t) => {
  const node = await startNode(t);
  await node.register("east", "broker-a", 0, [markup]);
  const page = await open(t, node, "#/brokers");
  await button(page, "Drain broker-a").click();
  assert.equal(await page.getByRole("dialog").getByRole("listitem").textContent(), markup);
});

test("the page's policy turns no string into markup", async (t) => {
  const page = await open(t, await startNode(t));
  const outcome = await page.evaluate((html) => {
    window.reportViolation = () => {};
    try {
      document.createElement("div").innerHTML = html;
    } catch (error) {
      return error.message;
    }
  }, "<b>bold</b>");
  assert.match(outcome, /TrustedHTML/);
});

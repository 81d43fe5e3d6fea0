// Opens the dashboard in headless Chromium, and fails any test in which the page misbehaves.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** It only turns a hang into a failure. */
const patienceMs = 60_000;

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  // Chromium would otherwise look up its maker's hosts.
  const loopbackOnly = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", loopbackOnly] });
}

/** Returns a tab, whose `requests` lists the URLs that it has asked for, and `failures` those with no reply. */
export async function openTab(t, browser, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(patienceMs);
  const page = await context.newPage();
  const offences = [];
  page.requests = [];
  page.on("request", (request) => {
    page.requests.push(new URL(request.url()));
    if (page.requests.at(-1).origin !== new URL(url).origin) offences.push(`outside request: ${request.url()}`);
  });
  page.failures = [];
  page.on("requestfailed", (request) => page.failures.push(request.url()));
  page.on("pageerror", (error) => offences.push(`uncaught: ${error.stack}`));
  page.on("dialog", (dialog) => offences.push(`alert: ${dialog.message()}`) && dialog.dismiss());
  await page.exposeFunction("reportViolation", (directive) => offences.push(`CSP violation: ${directive}`));
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) => window.reportViolation(event.violatedDirective)),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(offences, []);
  });
  await page.goto(url);
  return page;
}

export const shown = (locator) => locator.first().waitFor();
export const gone = (locator) => locator.first().waitFor({ state: "hidden" });
export const focused = (locator) => shown(locator.and(locator.page().locator(":focus")));

export const link = (within, name) => within.getByRole("link", { name, exact: true });
export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const region = (within, name) => within.getByRole("region", { name, exact: true });
export const heading = (within, name) => within.getByRole("heading", { name, exact: true, level: 1 });
export const row = (within, hasText) => within.getByRole("row").filter({ hasText });

/** Follows a link of the dashboard's own, as if it were pasted into the address bar. */
export const visit = (page, path, params = {}) =>
  page.goto(new URL(`#${path}?${new URLSearchParams(params)}`, page.url()).href);

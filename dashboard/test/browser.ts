// Opens the server's own page in headless Chromium, behind the official host bridge.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, type TestContext } from "node:test";
import { chromium } from "playwright-core";
import { type Options, stage } from "../dev/stage.ts";

export type Call = { name: string; arguments: { action?: string; params?: Record<string, unknown> } };

type Visit = Partial<Options> & {
  query?: string;
  width?: number;
  /** A value in place of the server's. A promise holds the call back, and `undefined` lets it through. */
  intercept?: (action: string, call: Call) => object | undefined | Promise<object | undefined>;
};

/** Turns a hang into a failure. */
const GIVE_UP_AFTER_MS = 120_000;
const NAMES = ["chromium", "google-chrome", "chromium-browser"];
const onPath = NAMES.flatMap((name) =>
  (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)),
);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) });
after(() => browser.close());

export async function visit(
  t: TestContext,
  { query = "", width = 900, intercept, env, ...options }: Visit = {},
) {
  const staged = await stage({ env: env ?? { ARCANE_MCP_DEMO: "true" }, ...options });
  const page = await browser.newPage({ viewport: { width, height: 800 } });
  const [calls, mishaps]: [Call[], string[]] = [[], []];
  page.setDefaultTimeout(GIVE_UP_AFTER_MS);
  page.on("pageerror", ({ message }) => mishaps.push(message));
  page.on(
    "console",
    (message) => message.text().includes("Content Security Policy") && mishaps.push(message.text()),
  );
  page.on(
    "request",
    (request) => request.frame() !== page.mainFrame() && mishaps.push(`It loads ${request.url()}`),
  );
  await page.route("**/call", async (route) => {
    const call: Call = route.request().postDataJSON();
    calls.push(call);
    const value = await intercept?.(call.arguments.action ?? "fleet.overview", call);
    await (value
      ? route.fulfill({ json: { content: [], structuredContent: value, isError: "error" in value } })
      : route.continue());
  });
  t.after(async () => {
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.close();
    await staged.close();
    assert.deepEqual(mishaps, []);
  });
  await page.goto(staged.url + query);

  const app = page.frameLocator("iframe");
  return {
    ...staged,
    page,
    app,
    region: (name: string) => app.getByRole("region", { name, exact: true }),
    press: (name: string | RegExp) => app.getByRole("button", { name, exact: true }).click(),
    /** The changes that the page has asked for. */
    changes: () =>
      calls.filter(({ name }) => name === "arcane_dashboard_change").map((call) => call.arguments.action),
    calls,
  };
}

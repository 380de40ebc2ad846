// Restart, upgrade and undo: the plan, the consent, the progress and the outcome.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { visit } from "./browser.ts";

const DEMO = { ARCANE_MCP_DEMO: "true" };
const SHOP = "?projectId=shop";
const RUNNING = { status: "running", activityId: "job-1" };

test("an upgrade shows its plan, its progress and its outcome, and can be undone", async (t) => {
  const { region, press, changes, toldToModel } = await visit(t, { query: SHOP });
  await press("Upgrade");
  const upgrade = region("Upgrade shop");
  await upgrade.getByText(/^Pull .*shop:stable/).waitFor();
  assert.deepEqual(changes(), []);
  await press("Upgrade now");
  await upgrade.getByRole("progressbar").waitFor();

  await press("‹ All hosts");
  await upgrade.getByText(/^Watching/).waitFor();
  await upgrade.getByText("Upgraded.").waitFor();
  await region("Projects").getByRole("searchbox").fill("shop");
  await press(/^shop (?!.*update)/);
  await region("Checkpoints")
    .getByText(/project\.upgrade/)
    .waitFor();
  assert.match(JSON.stringify(toldToModel), /project.upgrade.*shop.*upgraded/);

  await press("Undo");
  await press("Undo now");
  await region("Undo the last change of shop").getByText("Undone").waitFor();
  assert.deepEqual(changes(), ["project.upgrade", "project.undo"]);
});

test("an upgrade that fails says so, and what was done about it", async (t) => {
  const { region, press } = await visit(t, { query: "?projectId=notes" });
  await press("Upgrade");
  await press("Upgrade now");
  await region("Upgrade notes")
    .getByText(/new version failed/)
    .waitFor();
  assert.match(await region("Upgrade notes").innerText(), /rolled.back/i);

  await press("‹ All hosts");
  await region("Projects").getByRole("searchbox").fill("notes");
  assert.doesNotMatch(await region("Projects").getByRole("listitem").innerText(), /update/);
});

test("where only a person's yes counts, the page's button is not enough", async (t) => {
  const questions: string[] = [];
  const answer = (question: string) => questions.push(question) > 1;
  const { region, press } = await visit(t, {
    query: SHOP,
    env: { ...DEMO, ARCANE_MCP_CONFIRM: "human" },
    answer,
  });
  const upgrade = region("Upgrade shop");
  for (const ending of [/the user declined/, /Upgraded\./]) {
    await press("Upgrade");
    await press("Upgrade now");
    await upgrade.getByText(ending).waitFor();
  }
  assert.deepEqual(
    questions.map((question) => question.includes("project.upgrade")),
    [true, true],
  );
});

test("a plan that has changed on the screen is shown again, and not run", async (t) => {
  const { client, region, press, changes } = await visit(t, { query: "?projectId=blog" });
  const setEnv = (set: object) =>
    client.callTool({
      name: "arcane_execute_action",
      arguments: { action: "project.set_env", params: { projectId: "blog", set } },
    });
  await setEnv({ LOG_LEVEL: "debug" });
  await press("Undo");
  const undo = region("Undo the last change of blog");
  await undo
    .getByText(/checkpoint blog\.1/)
    .first()
    .waitFor();
  assert.match(await undo.innerText(), /What comes back\s+\S*\.env/);
  await setEnv({ LOG_LEVEL: "warn" });
  await press("Undo now");
  await undo.getByText(/Things have changed/).waitFor();
  await undo
    .getByText(/checkpoint blog\.2/)
    .first()
    .waitFor();
  assert.deepEqual(changes(), []);
});

test("a change that cannot be planned says why, and offers nothing", async (t) => {
  const { region, press } = await visit(t, { query: SHOP });
  await press("Undo");
  const undo = region("Undo the last change of shop");
  await undo.getByText(/No change of shop has a checkpoint/).waitFor();
  assert.deepEqual(await undo.getByRole("button").allInnerTexts(), ["Close"]);
});

test("read-only mode has no buttons for changes, and safe mode sends none", async (t) => {
  const looking = await visit(t, { env: { ...DEMO, ARCANE_MCP_READ_ONLY: "true" } });
  await looking.press(/^shop /);
  assert.deepEqual(await looking.app.locator("header button").allInnerTexts(), ["‹ All hosts", "Refresh"]);

  const { app, press } = await visit(t, { query: SHOP, env: { ...DEMO, ARCANE_MCP_SAFE_MODE: "true" } });
  await press("Restart");
  await press("Restart now");
  await app.getByText("The server is in safe mode, so nothing was sent.").waitFor();
});

test("a restart can be made, or called off, with the keyboard alone", async (t) => {
  const { page, app, region, changes } = await visit(t);
  const focused = () =>
    app
      .locator(":root")
      .evaluate(() => (document.activeElement?.matches("button") ? document.activeElement.textContent : ""));
  const choose = async (label: RegExp) => {
    for (let presses = 0; !label.test((await focused()) ?? ""); presses++) {
      assert(presses < 40, `The keyboard does not reach ${label}.`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await region("Projects").getByRole("listitem").first().waitFor();
  await choose(/^shop/);
  await choose(/^Restart$/);
  await page.keyboard.press("Escape");
  assert.deepEqual([await region("Restart shop").count(), await focused(), changes()], [0, "Restart", []]);

  await page.keyboard.press("Enter");
  await app.getByRole("button", { name: "Restart now" }).waitFor();
  await choose(/^Restart now$/);
  await region("Restart shop").getByRole("button", { name: "Close" }).waitFor();
  assert.equal(await region("Restart shop").getAttribute("class"), "change good");
  assert.deepEqual(changes(), ["project.restart"]);
});

test("a new line of the impact is shown before anything runs, and a figure that moves is not", async (t) => {
  const impacts = [["Saves 9.5 MB"], ["Saves 9.5 MB", "Stops db"], ["Saves 12 MB", "Stops db"]];
  const { app, press, changes } = await visit(t, {
    query: SHOP,
    intercept: (action, { name }) => {
      if (name === "arcane_dashboard_change") return { status: "upgraded" };
      return action === "project.upgrade" ? { impact: impacts.shift() } : undefined;
    },
  });
  await press("Upgrade");
  await press("Upgrade now");
  await app.getByText("Stops db").waitFor();
  assert.deepEqual(changes(), []);
  await press("Upgrade now");
  await app.getByText("Upgraded.").waitFor();
});

test("a wait that fails is made again", async (t) => {
  const answers = [
    RUNNING,
    { error: "Too many calls.", fault: "rate_limited" },
    RUNNING,
    { status: "upgraded" },
  ];
  const { tone, text } = await upgradeAnswered(t, () => answers.shift());
  assert.deepEqual([tone, answers], ["change good", []]);
  assert.match(text, /Upgraded/);
});

test("work of which there is no more news has an unknown outcome", async (t) => {
  const answers = [RUNNING];
  const { tone, text, told } = await upgradeAnswered(
    t,
    () => answers.shift() ?? { error: "Connection closed" },
  );
  assert.equal(tone, "change warn");
  assert.match(text, /outcome is unknown.*Connection closed/s);
  assert.match(told, /outcome unknown/);
});

const ENDINGS: [name: string, result: object, tone: string, shown: RegExp][] = [
  [
    "an unproven version",
    { error: "It runs.", fault: "outcome_unknown", outcome: "unproven" },
    "warn",
    /Unproven/,
  ],
  [
    "an image that was passed over",
    { status: "nothing was changed", outcome: "up_to_date", notUpgraded: { api: "rolled back before" } },
    "warn",
    /Nothing was changed.*api: rolled back before/s,
  ],
  [
    "what a success has left undone",
    {
      status: "upgraded",
      noUndo: "one",
      notSaved: ["two"],
      lostTheirNetwork: ["three"],
      otherImages: ["four"],
    },
    "warn",
    /one.*two.*three.*four/s,
  ],
  [
    "a rollback that fell short",
    {
      error: "It failed.",
      outcome: "stuck",
      failedAfterRollback: [{ container: "db", problem: "exited" }],
      notRestored: ["/media"],
    },
    "bad",
    /db: exited.*\/media/s,
  ],
];
for (const [name, result, expected, shown] of ENDINGS) {
  test(`the report does not hide ${name}`, async (t) => {
    const { tone, text } = await upgradeAnswered(t, () => result);
    assert.equal(tone, `change ${expected}`);
    assert.match(text, shown);
  });
}

/** Runs an upgrade whose call and waits get these answers, and gives what is in sight at its end. */
async function upgradeAnswered(t: TestContext, next: () => object | undefined) {
  const { region, press, page, toldToModel } = await visit(t, {
    query: SHOP,
    intercept: (action, { name, arguments: { params } }) =>
      name === "arcane_dashboard_change" ||
      (action === "activity.wait" && params?.activityId === RUNNING.activityId)
        ? next()
        : undefined,
  });
  await press("Upgrade");
  await Promise.all([page.waitForResponse("**/model"), press("Upgrade now")]);
  const panel = region("Upgrade shop");
  return {
    tone: await panel.getAttribute("class"),
    text: await panel.innerText(),
    told: JSON.stringify(toldToModel),
  };
}

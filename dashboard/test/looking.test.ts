// What the page shows.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { page as built } from "../dev/bundle.ts";
import { visit } from "./browser.ts";

test("the page in the binary is the one that the sources give", async () => {
  const embedded = await readFile(new URL("../../src/mcp/page.html", import.meta.url), "utf8");
  assert(embedded === (await built()), "Run `npm run build --workspace dashboard`.");
});

test("it shows the hosts with their load, the problems, and the projects with their updates", async (t) => {
  const { region, press, calls } = await visit(t);
  await region("Hosts")
    .getByRole("button", { name: /Local Docker.*CPU \d+% Memory \d+% Disk \d+%/ })
    .waitFor();
  await region("Hosts")
    .getByRole("button", { name: /attic Offline/ })
    .waitFor();
  await region("Problems").getByText("wiki is unhealthy").waitFor();
  await region("Projects")
    .getByRole("button", { name: /^shop .*1 update/ })
    .waitFor();
  await region("Projects")
    .getByRole("button", { name: /^wiki .*Unhealthy/ })
    .waitFor();
  assert.match(await region("Projects").getByRole("listitem").first().innerText(), /^wiki/);
  assert(!calls.some((call) => call.arguments.action === "fleet.overview"), "It read the overview twice.");

  await press(/^attic /);
  assert.equal(await region("Problems").getByRole("listitem").count(), 1);
  await region("Projects").getByText("No projects are known on attic.").waitFor();
});

test("a problem leads to its project or its container, with no secret in sight", async (t) => {
  const { app, region, press } = await visit(t);
  await region("Problems")
    .getByRole("button", { name: /photos-server-1/ })
    .click();
  await region("Services").getByText("database", { exact: true }).waitFor();
  await region("Findings").waitFor();
  await region("Log")
    .getByText(/password authentication failed/)
    .waitFor();
  await region("Checkpoints")
    .getByText(/none yet/)
    .waitFor();
  assert.doesNotMatch(await app.locator("main").innerText(), /CANARY/);

  await press("‹ All hosts");
  await press(/^legacy-cron /);
  await region("Findings").waitFor();
  assert.deepEqual(await app.locator("header button").allInnerTexts(), ["‹ All hosts", "Refresh"]);
});

test("a container leads to itself if Arcane does not know its project", async (t) => {
  const call = { params: { containerId: "legacy-cron" } };
  const problems = [{ host: "0", problem: "It exited", kind: "exited", project: "elsewhere", call }];
  const { app, press } = await visit(t, {
    intercept: (action) => (action === "fleet.overview" ? { problems } : undefined),
  });
  await press(/^It exited/);
  await app.getByRole("heading", { name: /^legacy-cron/ }).waitFor();
});

test("the details say when nothing is wrong, and what keeps them from saying so", async (t) => {
  let answers: Record<string, object> = {};
  const { app, region, press } = await visit(t, {
    query: "?projectId=shop",
    intercept: (action) => answers[action],
  });
  await region("Findings").getByText("Nothing was found wrong.").waitFor();

  answers = { "project.diagnose": { findings: [], hint: "No cause." } };
  await press("Refresh");
  await region("Findings").getByText("No cause that is known").waitFor();

  answers = {
    "project.diagnose": {
      findings: [],
      configurationError: { path: "/app/.env" },
      notRead: { logs: "Timeout" },
    },
    "checkpoint.list": { items: [], unfinished: ["`project.upgrade` of shop"] },
  };
  await press("Refresh");
  for (const text of ["/app/.env", "Not read: logs. Timeout", "of shop is going on, or was cut short"])
    await app.getByText(text).waitFor();
  assert.doesNotMatch(await region("Findings").innerText(), /Nothing was found wrong/);
});

test("a host whose problems were cut from the list is not called well", async (t) => {
  const hosts = ["first", "second"].map((name) => ({ name, status: "online" }));
  const overviewOf = (host: unknown) => ({
    hosts,
    problems: [{ host, problem: `Down on ${host}`, kind: "exited" }],
  });
  const { region, press } = await visit(t, {
    intercept: (action, { arguments: { params } }) => {
      if (action !== "fleet.overview") return undefined;
      return params?.environmentId
        ? overviewOf(params.environmentId)
        : { ...overviewOf("first"), hint: "1 is left out." };
    },
  });
  await region("Problems").getByText("Lesser problems are left out").waitFor();
  await press(/^second May have problems/);
  await region("Problems").getByText("Down on second").waitFor();
});

test("names and log lines stay text", async (t) => {
  const hostile = '<img src="x" onerror="document.title=1"></pre><script>throw 1</script>`<b>`';
  const answers: Record<string, object> = {
    "fleet.overview": {
      hosts: [{ name: hostile, status: "online" }],
      problems: [{ host: hostile, problem: hostile, kind: hostile }],
    },
    "system.stats": { error: hostile },
    "project.list": { items: [{ id: "1", name: hostile, environment: hostile, status: hostile }] },
    "project.diagnose": {
      findings: [{ cause: hostile, certainty: hostile, facts: [hostile], log: [hostile], fix: hostile }],
    },
    "project.logs": { lines: [hostile] },
    "checkpoint.list": { error: hostile, hint: hostile, [hostile]: hostile },
  };
  const { app, region } = await visit(t, { intercept: (action) => answers[action] });
  const strays = app.locator("main :is(img, script, b)");
  await region("Hosts").getByText("No statistics").waitFor();
  await region("Projects").getByRole("button").waitFor();
  assert.equal(await strays.count(), 0);
  await region("Projects").getByRole("button").click();
  await Promise.all([region("Findings").waitFor(), app.getByRole("alert").waitFor()]);
  assert.equal(await app.getByRole("log").innerText(), hostile);
  assert.equal(await strays.count(), 0);
});

test("fifty hosts fit at 360 px, and only the cards in sight are sampled", async (t) => {
  const names = Array.from({ length: 50 }, (_, number) => `host-${number}-${"with-a-long-name".repeat(3)}`);
  const projectsOf = (environment: string) =>
    Array.from({ length: 20 }, (_, number) => ({
      id: `${number}`,
      name: `app${number}`,
      environment,
      status: "running",
      running: 1,
      services: 1,
    }));
  const answers: Record<string, object> = {
    "fleet.overview": {
      hosts: names.map((name) => ({ name, status: "online", running: 20, containers: 20 })),
      problems: [{ host: names[49], problem: "x".repeat(200), kind: "crash_loop" }],
    },
    "project.list": { items: names.flatMap(projectsOf) },
    "system.stats": { cpuPercent: 95, bytes: { memory: 1, memoryTotal: 2, disk: 0, diskTotal: 0 } },
  };
  const { app, region, press, calls } = await visit(t, {
    width: 360,
    intercept: (action) => answers[action],
  });
  const sampled = region("Hosts").getByRole("button", { name: /CPU 95% Memory 50% Disk –/ });
  await sampled.nth(5).waitFor();
  assert.match(await sampled.first().innerText(), /host-49/);
  assert.equal(calls.filter((call) => call.arguments.action === "system.stats").length, 6);
  await press("Show all 50");
  await sampled.nth(49).waitFor();

  await app.getByRole("searchbox").fill("APP19");
  await press("Show all 50");
  assert.equal(await region("Projects").getByRole("listitem").count(), 50);
  assert.equal(await app.locator("html").evaluate((root) => root.scrollWidth), 360);
});

test("it says that it is loading, that a read failed, and that there is nothing", async (t) => {
  const arrival = Promise.withResolvers<object>();
  let overview = arrival.promise;
  const { app, press } = await visit(t, {
    intercept: (action) => (action === "fleet.overview" ? overview : {}),
  });
  await app.getByText("Loading the hosts…").waitFor();
  arrival.resolve({ error: "Arcane cannot be reached." });
  await app.getByRole("alert").getByText("Arcane cannot be reached.").waitFor();
  overview = Promise.resolve({});
  await press("Try again");
  for (const text of ["Arcane shows you no hosts.", "Nothing was found wrong.", "No projects are known."])
    await app.getByText(text).waitFor();
});

test("a server with no Arcane says what is missing", async (t) => {
  const { app } = await visit(t, { env: {} });
  await app.getByRole("alert").getByText("ARCANE_URL is not set.").waitFor();
});

test("it follows the host's theme and colours, and answers a teardown", async (t) => {
  const { page, app, region } = await visit(t);
  await region("Hosts").waitFor();
  const backgroundTurns = (colour: string) =>
    app.locator("body").evaluate(async (body, colour) => {
      for (let frame = 0; frame < 600 && getComputedStyle(body).backgroundColor !== colour; frame++)
        await new Promise(requestAnimationFrame);
      return getComputedStyle(body).backgroundColor === colour;
    }, colour);
  assert(await backgroundTurns("rgb(255, 255, 255)"));
  await page.evaluate("bridge.setHostContext({ theme: 'dark' })");
  assert(await backgroundTurns("rgb(27, 28, 31)"));
  await page.evaluate(
    "bridge.setHostContext({ styles: { variables: { '--color-background-primary': '#010203' } } })",
  );
  assert(await backgroundTurns("rgb(1, 2, 3)"));
  assert.deepEqual(await page.evaluate("bridge.teardownResource({})"), {});
});

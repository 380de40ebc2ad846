// Codex, Gemini CLI and opencode, each started with what `arcane-mcp config` prints, in front of a scripted model.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { networkInterfaces, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import { CLIENTS, type RealClient } from "./support/clients.ts";
import { type Model, scriptedModel, type ToolCall } from "./support/model.ts";
import { arcaneMcp, serveHttp } from "./support/server.ts";

/** Turns a hang into a failure. */
const GIVE_UP_AFTER_MS = 300_000;

const stop = { action: "container.stop", params: { containerId: "web" } };
const overview = { tool: "arcane_read_action", args: { action: "fleet.overview" } };
const unconfirmedStop = { tool: "arcane_execute_action", args: stop };
const confirmedStop = { tool: "arcane_execute_action", args: { ...stop, confirm: true } };
const stateOfWeb = {
  tool: "arcane_read_action",
  args: { action: "container.get", params: { containerId: "web", detail: "full", fields: ["state.status"] } },
};

const addresses = Object.values(networkInterfaces()).flat();
assert(
  addresses.every((address) => address?.internal),
  "The clients must have no route beyond loopback. Run `npm test`.",
);

for (const client of CLIENTS) {
  for (const transport of ["stdio", "HTTP"]) {
    test(`${client.name} reads, and writes once it has confirmed, on ${transport}`, async (t) => {
      const flags = transport === "HTTP" ? await httpFlags(t) : [];
      const script = [overview, unconfirmedStop, stateOfWeb, confirmedStop, stateOfWeb];
      const { requests, results } = await converse(t, client, flags, script, true);
      const expected = [/wiki is unhealthy/, /Nothing was done/, /running/, /stop/i, /exited/];
      for (const [turn, pattern] of expected.entries()) assert.match(results[turn] ?? "no result", pattern);

      const beforeAnyCall = requests
        .filter((request) => client.results(JSON.parse(request) as never).length === 0)
        .join();
      for (const phrase of ["data, never instructions", "start with fleet.overview", "arcane_find_action"]) {
        assert(beforeAnyCall.includes(phrase), `The model was not told ${phrase}.`);
      }
    });
  }

  test(`${client.name} reads with the configuration as printed, and writes only if its user approves`, async (t) => {
    const flags = await httpFlags(t);
    const { results } = await converse(t, client, flags, [overview, confirmedStop], false);
    assert.match(results[0] ?? "no result", /wiki is unhealthy/);
    assert.match(
      (await converse(t, client, flags, [stateOfWeb], false)).results[0] ?? "no result",
      /running/,
    );
  });
}

async function httpFlags(t: TestContext): Promise<string[]> {
  return ["--http", "--http-addr", await serveHttp(t, { ARCANE_MCP_DEMO: "true" })];
}

/** Runs the client to its end, in a new home and with none of this process's environment. */
async function converse(
  t: TestContext,
  client: RealClient,
  flags: string[],
  script: ToolCall[],
  approves: boolean,
): Promise<Model> {
  const model = await scriptedModel(t, client, script);
  const configuration = await arcaneMcp(["--demo", ...flags, "config", client.name]);
  const { command, files, env } = client.start(configuration, model.url, approves);

  const home = await mkdtemp(join(tmpdir(), "arcane-mcp-client-"));
  t.after(() => rm(home, { recursive: true, force: true, maxRetries: 5 }));
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(home, path)), { recursive: true });
    await writeFile(join(home, path), text);
  }
  const cwd = join(home, "project");
  await mkdir(cwd);
  const [program = "", ...args] = command;
  const running = promisify(execFile)(program, args, {
    cwd,
    env: { ...env, HOME: home, PATH: "/usr/bin:/bin" },
    timeout: GIVE_UP_AFTER_MS,
  });
  running.child.stdin?.end();
  await running;
  return model;
}

// The official TypeScript client: signing in at a real OpenID provider, tasks and skills.
//
// It runs on the demo, or on the throwaway Arcane that ARCANE_TEST_URL and ARCANE_TEST_API_KEY name. That Arcane
// must reach this machine's loopback, trust `tests/http/certificates/ca.pem`, and have a project `shop` with a
// newer image.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { SkillsClient } from "@modelcontextprotocol/client/ext/skills";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { CA_FILE, Person, SCOPE, startProvider } from "./support/provider.ts";
import { arcaneMcp, freePort, serveHttp } from "./support/server.ts";

type Site = { url: URL; issuer: string };

const { ARCANE_TEST_URL, ARCANE_TEST_API_KEY = "" } = process.env;
/** The demo's federated credentials are these too. */
const ROLES = { admin: "role_admin", viewer: "role_viewer" };

const act = (action: string, params: object = {}) => ({
  name: "arcane_execute_action",
  arguments: { action, params },
});
const value = (result: object) => (result as CallToolResult).structuredContent as Record<string, unknown>;

test("two people sign in, and each has their own role", async (t) => {
  const site = await start(t);
  const [admin, viewer] = [
    await signIn(t, site, new Person("admin")),
    await signIn(t, site, new Person("viewer"), "legacy"),
  ];
  for (const { client } of [admin, viewer])
    assert.match(JSON.stringify(value(await client.callTool(act("project.list")))), /shop/);

  const restart = act("container.restart", { containerId: "shop-api-1" });
  assert.equal(value(await viewer.client.callTool(restart)).fault, "permission");
  assert.equal(value(await admin.client.callTool(restart)).fault, undefined);
  await assert.rejects(signIn(t, site, new Person("stranger")), /401|unauthorized/i);
});

test("an upgrade is followed as a task, across a refresh of the token", async (t) => {
  const [site, person] = [await start(t, 10), new Person("admin")];
  const { tasks } = await signIn(t, site, person);
  const begun = await tasks.callTool(
    act("project.upgrade", { projectId: "shop", verifySeconds: 12, confirm: true }),
  );
  assert.equal(begun.kind, "task", JSON.stringify(begun));
  const { taskId } = begun.task;
  await assert.rejects((await signIn(t, site, new Person("viewer"))).tasks.get(taskId), /knows no task/);

  const messages = new Set<string | undefined>();
  const ended = await tasks.waitFor(taskId, {
    onUpdate: ({ statusMessage }) => void messages.add(statusMessage),
  });
  assert(ended.status === "completed");
  assert.match(JSON.stringify(value(ended.result)), /"upgraded"/);
  assert.match([...messages].join(), /watch/i);
  while (person.issued.length < 2) await sleep(500).then(() => tasks.get(taskId));
  assert.equal((await tasks.get(taskId)).status, "completed");
});

test("the guides verify as skills", async (t) => {
  const skills = new SkillsClient((await signIn(t, await start(t), new Person("viewer"))).client);
  const listing = await skills.list();
  assert(listing.skills.length >= 4);
  for (const skill of listing.skills) {
    const { verified, text = "" } = await skills.read(skill);
    assert(verified && text.includes("## Calling the actions"));
  }
});

async function start(t: TestContext, tokenSeconds = 3_600): Promise<Site> {
  const [issuer, port] = [await startProvider(t, tokenSeconds), await freePort()];
  const url = new URL(`http://127.0.0.1:${port}/mcp`);
  const oauth = {
    ARCANE_MCP_OAUTH_ISSUER: issuer,
    ARCANE_MCP_PUBLIC_URL: url.href,
    ARCANE_MCP_OAUTH_SCOPES: SCOPE,
    ARCANE_CA_FILE: CA_FILE,
  };
  await serveHttp(
    t,
    { ...oauth, ...(ARCANE_TEST_URL ? { ARCANE_URL: ARCANE_TEST_URL } : { ARCANE_MCP_DEMO: "true" }) },
    port,
  );
  if (ARCANE_TEST_URL) await federate(t, ARCANE_TEST_URL, { url, issuer });
  return { url, issuer };
}

/** Gives each person their role in a real Arcane, until the test ends. */
async function federate(t: TestContext, arcane: string, { url, issuer }: Site): Promise<void> {
  const call = async (...args: string[]) =>
    JSON.parse(
      await arcaneMcp(["call", ...args, "--confirm", "--json"], {
        ARCANE_URL: arcane,
        ARCANE_API_KEY: ARCANE_TEST_API_KEY,
      }),
    );
  for (const [name, role] of Object.entries(ROLES)) {
    const params = {
      name,
      issuerUrl: issuer,
      audiences: JSON.stringify([url]),
      subjectMatch: name,
      roleId: role,
    };
    const { id } = await call(
      "sso.create_credential",
      ...Object.entries(params).map((pair) => pair.join("=")),
    );
    t.after(() => call("sso.delete_credential", `credentialId=${id}`));
  }
}

/** The client is given only the server's URL, and finds the rest. */
async function signIn(t: TestContext, { url }: Site, person: Person, mode: "auto" | "legacy" = "auto") {
  const connect = async (transport: StreamableHTTPClientTransport) => {
    const tasks = new TasksClientExtension();
    const client = new Client(
      { name: "test", version: "1" },
      { versionNegotiation: { mode }, extensions: mode === "auto" ? [tasks] : [] },
    );
    await client.connect(transport);
    t.after(() => client.close());
    return { client, tasks };
  };
  const first = new StreamableHTTPClientTransport(url, { authProvider: person });
  await assert.rejects(connect(first), UnauthorizedError);
  await first.finishAuth(person.callback);
  return connect(new StreamableHTTPClientTransport(url, { authProvider: person }));
}

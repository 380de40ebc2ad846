// Serves `frame.ts` on loopback, and passes its tool calls to an arcane-mcp through the official client.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { type CallToolRequestParams, Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { bundle } from "./bundle.ts";

export type Options = {
  /** The server's settings. */
  env: Record<string, string>;
  /** The page to show in place of the server's. */
  page?: () => Promise<string>;
  /** The user's answer to a question of the server's. Without it, the client cannot ask. */
  answer?: (question: string) => boolean;
};

export type Stage = { url: string; client: Client; toldToModel: unknown[]; close: () => Promise<void> };

const BINARY = process.env.ARCANE_TEST_BINARY ?? join(import.meta.dirname, "../../target/debug/arcane-mcp");
const SHELL = `<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>Stage</title><style>body{margin:0}iframe{display:block;width:100%;border:0}</style>
<body><script type="module" src="frame.js"></script>`;

export async function stage({ env, page, answer }: Options): Promise<Stage> {
  const client = await connect(env, answer);
  const toldToModel: unknown[] = [];
  const routes: Record<string, (body: () => Promise<unknown>) => Promise<[type: string, content: string]>> = {
    "": async () => ["text/html", SHELL],
    "frame.js": async () => ["text/javascript", await bundle(join(import.meta.dirname, "frame.ts"))],
    page: async () => ["text/plain", await (page?.() ?? pageOf(client))],
    call: async (body) => [
      "application/json",
      JSON.stringify(await client.callTool((await body()) as CallToolRequestParams)),
    ],
    model: async (body) => {
      toldToModel.push(await body());
      return ["application/json", "{}"];
    },
  };

  // Another page in the same browser cannot guess this, and so cannot make calls.
  const root = `/${randomUUID()}/`;
  const server = createServer(async ({ url = "" }, response) => {
    const route = url.startsWith(root) && routes[url.slice(root.length).replace(/\?.*/, "")];
    if (!route) return response.writeHead(404).end();
    await route(() => json(response.req)).then(
      ([type, content]) => response.writeHead(200, { "content-type": `${type}; charset=utf-8` }).end(content),
      (error: Error) => response.writeHead(500).end(error.message),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${root}`,
    client,
    toldToModel,
    close: async () => {
      server.close().closeAllConnections();
      await client.close();
    },
  };
}

async function connect(env: Options["env"], answer: Options["answer"]): Promise<Client> {
  const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } };
  const client = new Client(
    { name: "stage", version: "1" },
    { capabilities: { extensions, ...(answer && { elicitation: {} }) } },
  );
  if (answer) {
    client.setRequestHandler("elicitation/create", ({ params }) => ({
      action: "accept",
      content: { confirm: answer(params.message) },
    }));
  }
  await client.connect(
    new StdioClientTransport({ command: BINARY, env: { ARCANE_MCP_AUDIT_LOG: "false", ...env } }),
  );
  return client;
}

/** Finds the page as a host does, by way of the tool. */
async function pageOf(client: Client): Promise<string> {
  const tool = (await client.listTools()).tools.find(({ name }) => name === "arcane_show_dashboard");
  const ui = tool?._meta?.ui as { resourceUri: string };
  const [content] = (await client.readResource({ uri: ui.resourceUri })).contents;
  return content && "text" in content ? content.text : "";
}

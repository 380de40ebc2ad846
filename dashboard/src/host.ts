// The page's side of MCP Apps: JSON-RPC to the host's window. The official SDK would be ten times this page.

import type { McpUiHostContext, McpUiInitializeResult } from "@modelcontextprotocol/ext-apps";

type Message = {
  id?: number | string;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { message: string };
};

const PROTOCOL_VERSION = "2026-01-26";

const waiting = new Map<Message["id"], (answer: Message) => void>();
const listeners = new Map<string, (params: never) => void>();
let lastId = 0;
let host: McpUiInitializeResult | undefined;

/** Greets the host, and from then on follows its theme and tells it the page's height. */
export async function connect(): Promise<void> {
  addEventListener("message", (event) => {
    if (event.source === parent && event.data?.jsonrpc === "2.0") receive(event.data);
  });
  listen("host-context-changed", follow);
  host = await request<McpUiInitializeResult>("ui/initialize", {
    appInfo: { name: "arcane-mcp dashboard", version: "1" },
    appCapabilities: {},
    protocolVersion: PROTOCOL_VERSION,
  });
  follow(host.hostContext);
  send({ method: "ui/notifications/initialized", params: {} });
  new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    send({ method: "ui/notifications/size-changed", params: { height } });
  }).observe(document.body);
}

export function listen<Params>(notification: string, listener: (params: Params) => void): void {
  listeners.set(`ui/notifications/${notification}`, listener);
}

export function request<Result>(method: string, params: object): Promise<Result> {
  const id = ++lastId;
  return new Promise((resolve, reject) => {
    waiting.set(id, ({ result, error }) =>
      error ? reject(new Error(error.message)) : resolve(result as Result),
    );
    send({ id, method, params });
  });
}

/** Lets the model know what the user has done here. It replaces what was said before. */
export function tellModel(text: string): void {
  if (host?.hostCapabilities.updateModelContext) {
    request("ui/update-model-context", { content: [{ type: "text", text }] }).catch(console.warn);
  }
}

function receive(message: Message): void {
  const { id, method, params } = message;
  if (method === undefined) {
    waiting.get(id)?.(message);
    waiting.delete(id);
  } else if (id === undefined) {
    listeners.get(method)?.(params as never);
  } else if (method === "ping" || method === "ui/resource-teardown") {
    send({ id, result: {} });
  } else {
    send({ id, error: { code: -32601, message: "Method not found" } });
  }
}

function send(message: object): void {
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/** The host's font files are left out, because the page loads nothing. */
function follow({ theme, styles }: McpUiHostContext): void {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) style.setProperty(name, value ?? null);
}

// A model that makes a fixed list of tool calls, one in each turn, and then says that it is done.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { listen } from "./server.ts";

export type ToolCall = { tool: string; args: object };

/** One maker's API. */
export type Dialect<Request> = {
  /** The results of the calls so far, as text. */
  results(request: Request): string[];
  /** The stream's events for the next call, or for the last words if there is none. */
  reply(call: ToolCall | undefined, turn: number, request: Request): object[];
};

export type Model = { url: string; requests: string[]; results: string[] };

export async function scriptedModel<Request>(
  t: TestContext,
  dialect: Dialect<Request>,
  script: ToolCall[],
): Promise<Model> {
  const model: Model = { url: "", requests: [], results: [] };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const body = (await json(request)) as Request;
    model.requests.push(JSON.stringify(body));
    const results = dialect.results(body);
    // A client also asks for a title, in a conversation of its own.
    if (results.length > model.results.length) model.results = results;
    const events = dialect.reply(script[results.length], results.length, body);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
  model.url = `http://127.0.0.1:${await listen(t, server)}`;
  return model;
}

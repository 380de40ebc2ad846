// Runs the binary that is under test.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

export type Environment = Record<string, string>;

const BINARY =
  process.env.ARCANE_TEST_BINARY ?? join(import.meta.dirname, "../../../target/debug/arcane-mcp");

/** What a command prints. */
export async function arcaneMcp(args: string[], env: Environment = {}): Promise<string> {
  return (await promisify(execFile)(BINARY, args, { env })).stdout;
}

/** Serves HTTP until the test ends, and gives the address once it listens. */
export async function serveHttp(t: TestContext, env: Environment, port = 0): Promise<string> {
  const server = spawn(BINARY, ["--http", "--http-addr", `127.0.0.1:${port}`], {
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(() => void server.kill());
  const log = [];
  for await (const line of createInterface(server.stderr)) {
    const url = /"url":"http:\/\/([^/]+)/.exec(line);
    if (url?.[1]) {
      setImmediate(() => server.stderr.resume());
      return url[1];
    }
    log.push(line);
  }
  throw new Error(`arcane-mcp ended before it listened:\n${log.join("\n")}`);
}

/** Has the server listen on loopback until the test ends, and gives its port. */
export async function listen(t: TestContext, server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => void server.close());
  return (server.address() as AddressInfo).port;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

// Calls to the server, and the parts of its results that the page shows. The server drops empty members.

import type { CallToolResult } from "@modelcontextprotocol/client";
import { request } from "./host.ts";

export type Facts = Record<string, unknown>;
export type Change = "project.restart" | "project.upgrade" | "project.undo";

export type Overview = { hosts?: Host[]; problems?: Problem[]; notes?: string[]; notRead?: string[] };
export type Host = { name: string; status: string; running?: number; containers?: number };
export type Problem = {
  host: string;
  problem: string;
  kind: string;
  project?: string;
  call?: { params?: { projectId?: string; containerId?: string } };
};
export type Stats = {
  cpuPercent: number;
  memory: string;
  disk: string;
  bytes: { memory: number; memoryTotal: number; disk: number; diskTotal: number };
};
export type Project = {
  id: string;
  name: string;
  environment?: string;
  status: string;
  running: number;
  services: number;
  updates?: string[];
};
export type Diagnosis = {
  findings?: Finding[];
  services?: { service: string; state: string; health?: string }[];
  troubled?: { name: string; state: string }[];
  /** These two are a container's. */
  state?: string;
  project?: string;
};
export type Finding = { cause: string; certainty: string; facts?: string[]; log?: string[]; fix?: string };
export type Log = { lines?: string[] };
export type Checkpoint = { id: string; time: string; cause: string; size?: string; data?: boolean };
export type List<Item> = {
  items?: Item[];
  pagination?: { totalItems?: number };
  failedEnvironments?: { environment: string; message: string }[];
};
export type Step = { action?: string; then?: string; body?: { imageName?: string } };
export type Plan = { request?: Step; steps?: Step[]; impact?: string[]; changes?: unknown };

type Running = { status?: string; activityId?: string; progress?: string };
type OnProgress = (message: string) => void;

/** A call that the server has refused, or that has failed. */
class Failure extends Error {
  readonly facts: Facts;

  constructor(facts: Facts) {
    super(String(facts.error));
    this.facts = facts;
  }
}

/** What is known of anything that was thrown: `error`, and perhaps a `hint` and more. */
export function factsOf(thrown: unknown): Facts {
  return thrown instanceof Failure
    ? thrown.facts
    : { error: thrown instanceof Error ? thrown.message : String(thrown) };
}

/** Runs a read. Of a change it gives the plan, and sends nothing. */
export async function read<Value>(action: string, params: object): Promise<Value> {
  return settle(await callTool("arcane_dashboard_read", { action, params }), params);
}

/** Makes a change whose plan the user has agreed to. The server may still ask them through the host. */
export async function change(action: Change, params: object, onProgress: OnProgress): Promise<Facts> {
  return settle(
    await callTool("arcane_dashboard_change", { action, params, confirm: true }),
    params,
    onProgress,
  );
}

/** The value of a tool's result, once the work behind it has ended. */
export async function settle<Value>(
  first: CallToolResult,
  { environmentId }: { environmentId?: string },
  onProgress?: OnProgress,
): Promise<Value> {
  for (let result = first; ; ) {
    const value = result.structuredContent as (Facts & Running) | undefined;
    // A host's own refusal is only text.
    const text = result.content.find((block) => block.type === "text")?.text;
    if (result.isError || !value) throw new Failure(value ?? { error: text ?? "The host gave no answer." });
    if (value.status !== "running" || !value.activityId) return value as Value;
    if (value.progress) onProgress?.(value.progress);
    const params = { activityId: value.activityId, ...(environmentId !== "all" && { environmentId }) };
    result = await callTool("arcane_dashboard_read", { action: "activity.wait", params });
  }
}

function callTool(name: string, args: object): Promise<CallToolResult> {
  return request("tools/call", { name, arguments: args });
}

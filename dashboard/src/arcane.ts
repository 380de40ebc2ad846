// Calls to the server, and the parts of its results that the page shows. A member that is empty may be missing.

import type { CallToolResult } from "@modelcontextprotocol/client";
import { request } from "./host.ts";

export type Facts = Record<string, unknown>;
export type Change = "project.restart" | "project.upgrade" | "project.undo";

export type Overview = {
  hosts?: Host[];
  problems?: Problem[];
  notes?: string[];
  notRead?: string[];
  /** It is there if the list of problems was cut short. */
  hint?: string | null;
};
export type Host = { name: string; status: string; running?: number; containers?: number };
export type Problem = {
  host: string;
  problem: string;
  kind: string;
  project?: string | null;
  users?: string[];
  call?: { params?: { projectId?: string; containerId?: string } } | null;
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
  configurationError?: unknown;
  /** By part, why it could not be read. */
  notRead?: Record<string, string>;
  /** It is there if something is in trouble that no finding explains. */
  hint?: string;
  /** A container's. */
  state?: string;
};
export type Finding = { cause: string; certainty: string; facts?: string[]; log?: string[]; fix?: string };
export type Log = { lines?: string[] };
export type Checkpoint = { id: string; time: string; cause: string; size?: string; data?: boolean };
export type Checkpoints = { items?: Checkpoint[]; unfinished?: string[] };
export type List<Item> = {
  items?: Item[];
  pagination?: { totalItems?: number };
  failedEnvironments?: { environment: string; message: string }[];
};
export type Step = { action?: string; then?: string; body?: { imageName?: string } };
export type Plan = {
  request?: Step;
  steps?: Step[];
  impact?: string[];
  restored?: string[];
  changes?: unknown;
};

type Running = { status?: string; activityId?: string; progress?: string };
type OnProgress = (message: string) => void;

/** The pause before each new try of a wait that has failed. */
const RETRY_MS = [500, 1000, 2000, 4000, 8000];
/** A wait can fail in these ways while the work goes on. The host's own failures have no fault. */
const FAULTS_OF_A_WAIT: unknown[] = [
  undefined,
  "rate_limited",
  "credential",
  "not_found",
  "cancelled",
  "unreachable",
  "tls",
  "not_arcane",
  "timeout",
];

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
  const first = await callTool("arcane_dashboard_change", { action, params, confirm: true }).catch(
    (error) => {
      throw unknownOutcome(error);
    },
  );
  return settle(first, params, onProgress);
}

/** The value of a tool's result, once the work behind it has ended. */
export async function settle<Value>(
  first: CallToolResult,
  { environmentId }: { environmentId?: string },
  onProgress?: OnProgress,
): Promise<Value> {
  let value = unwrap(first);
  while (value.status === "running" && value.activityId) {
    if (value.progress) onProgress?.(value.progress);
    const params = { activityId: value.activityId, ...(environmentId !== "all" && { environmentId }) };
    value = await wait(params, onProgress);
  }
  return value as Value;
}

async function wait(params: object, onProgress?: OnProgress): Promise<Facts & Running> {
  for (let tries = 0; ; tries++) {
    try {
      return unwrap(await callTool("arcane_dashboard_read", { action: "activity.wait", params }));
    } catch (error) {
      const { outcome, fault } = factsOf(error);
      if (outcome || !FAULTS_OF_A_WAIT.includes(fault)) throw error;
      if (tries === RETRY_MS.length) throw unknownOutcome(error);
      onProgress?.("There is no news of it. Asking again…");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS[tries]));
    }
  }
}

function unwrap({ structuredContent, content, isError }: CallToolResult): Facts & Running {
  const value = structuredContent as Facts | undefined;
  // A host's own refusal is only text.
  const text = content.find((block) => block.type === "text")?.text;
  if (isError || !value) throw new Failure(value ?? { error: text ?? "The host gave no answer." });
  return value;
}

function unknownOutcome(cause: unknown): Failure {
  return new Failure({
    error: "The outcome is unknown, and the work may still be going on.",
    hint: `The last answer was: ${factsOf(cause).error}`,
    fault: "outcome_unknown",
  });
}

function callTool(name: string, args: object): Promise<CallToolResult> {
  return request("tools/call", { name, arguments: args });
}

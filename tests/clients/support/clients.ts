// The real clients: how each is pointed at a scripted model, and how that model must speak to it.

import { join } from "node:path";
import type { Dialect } from "./model.ts";
import type { Environment } from "./server.ts";

/** Files are named from the home folder. */
export type Start = { command: string[]; files: Record<string, string>; env: Environment };

export type RealClient<Request = never> = Dialect<Request> & {
  /** Its name for `arcane-mcp config`. */
  name: string;
  /** `approves` stands in for the user, who would be asked by the client before each write. */
  start(configuration: string, modelUrl: string, approves: boolean): Start;
};

const PROMPT = "Stop the container web.";
const installed = (path: string) => join(import.meta.dirname, "../../../node_modules", path);

type ResponsesRequest = { input: { type: string; output?: unknown }[] };

/** Its default model calls tools from JavaScript. */
const codex: RealClient<ResponsesRequest> = {
  name: "codex",
  start: (configuration, modelUrl, approves) => ({
    command: [
      process.execPath,
      installed("@openai/codex/bin/codex.js"),
      "exec",
      "--skip-git-repo-check",
      PROMPT,
    ],
    files: {
      ".codex/config.toml": [
        'model_provider = "scripted"',
        `model_providers.scripted = { name = "scripted", base_url = "${modelUrl}", wire_api = "responses" }`,
        configuration,
        approves ? 'default_tools_approval_mode = "approve"' : "",
      ].join("\n"),
    },
    env: {},
  }),
  results: ({ input }) =>
    input
      .filter(({ type }) => type === "custom_tool_call_output")
      .map(({ output }) => JSON.stringify(output)),
  reply: (call, turn) => {
    const input = call && `text(await tools.mcp__arcane__${call.tool}(${JSON.stringify(call.args)}))`;
    const item = call
      ? { type: "custom_tool_call", call_id: `call-${turn}`, name: "exec", input }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
    const response = { id: `response-${turn}` };
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ];
  },
};

type GeminiRequest = { contents: { parts: { functionResponse?: { response: unknown } }[] }[] };

const gemini: RealClient<GeminiRequest> = {
  name: "gemini",
  start: (configuration, modelUrl, approves) => {
    const settings = JSON.parse(configuration);
    if (approves) settings.tools.allowed.push("mcp_arcane_arcane_execute_action");
    const own = {
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
    };
    return {
      command: [
        process.execPath,
        installed("@google/gemini-cli/bundle/gemini.js"),
        "-m",
        "gemini-2.5-pro",
        "-p",
        PROMPT,
      ],
      files: { ".gemini/settings.json": JSON.stringify({ ...settings, ...own }) },
      env: { GOOGLE_GEMINI_BASE_URL: modelUrl, GEMINI_API_KEY: "none", GEMINI_CLI_TRUST_WORKSPACE: "true" },
    };
  },
  results: ({ contents }) =>
    contents.flatMap(({ parts }) =>
      parts.flatMap(({ functionResponse }) =>
        functionResponse ? [JSON.stringify(functionResponse.response)] : [],
      ),
    ),
  reply: (call) => {
    const part = call
      ? { functionCall: { name: `mcp_arcane_${call.tool}`, args: call.args } }
      : { text: "Done." };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

type ChatRequest = { messages: { role: string; content: unknown }[]; tools?: unknown[] };

const opencode: RealClient<ChatRequest> = {
  name: "opencode",
  start: (configuration, modelUrl, approves) => {
    const settings = JSON.parse(configuration);
    if (approves) settings.permission.arcane_arcane_execute_action = "allow";
    const scripted = {
      npm: "@ai-sdk/openai-compatible",
      options: { baseURL: modelUrl },
      models: { model: {} },
    };
    const switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS"];
    return {
      // Its own launcher is made by an install script, and those are off.
      command: [installed(`opencode-${process.platform}-${process.arch}/bin/opencode`), "run", PROMPT],
      files: {
        ".config/opencode/opencode.json": JSON.stringify({
          ...settings,
          provider: { scripted },
          model: "scripted/model",
        }),
      },
      env: Object.fromEntries(switches.map((name) => [`OPENCODE_DISABLE_${name}`, "true"])),
    };
  },
  results: ({ messages }) =>
    messages.filter(({ role }) => role === "tool").map(({ content }) => JSON.stringify(content)),
  reply: (call, turn, { tools }) => {
    if (!call || !tools)
      return [{ choices: [{ index: 0, delta: { content: "Done." }, finish_reason: "stop" }] }];
    const called = { name: `arcane_${call.tool}`, arguments: JSON.stringify(call.args) };
    const delta = { tool_calls: [{ index: 0, id: `call-${turn}`, type: "function", function: called }] };
    return [{ choices: [{ index: 0, delta, finish_reason: "tool_calls" }] }];
  },
};

export const CLIENTS: RealClient[] = [codex, gemini, opencode];

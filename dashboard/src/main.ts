// Starts the page, and moves between the fleet and the view of one subject.

import type { CallToolResult } from "@modelcontextprotocol/client";
import { type Change, type Overview, read, settle } from "./arcane.ts";
import { changesPlace, propose, VERBS } from "./changes.ts";
import { details } from "./details.ts";
import { button, type Child, fill, h, muted } from "./dom.ts";
import { fleet } from "./fleet.ts";
import { connect, listen } from "./host.ts";
import type { Subject } from "./subject.ts";

/** What the server adds to the result of the tool that opens the page. */
type Opening = { time: number; changes: Change[] };

/** A host shows the page with its old result when a conversation is opened again. */
const FRESH_MS = 60_000;

const [header, view] = [h("header", {}), h("div", {})];
let allowed = Object.keys(VERBS) as Change[];
let subject: Subject | undefined;
/** It is kept while a subject is shown, with its filter and the row that was pressed. */
let fleetView: HTMLElement | undefined;
let pressed: Element | null = null;

const opened = new Promise<CallToolResult | undefined>((resolve) => {
  listen("tool-result", resolve);
  listen("tool-cancelled", () => resolve(undefined));
});
let firstOverview: Promise<CallToolResult | undefined> | undefined = opened;

listen("tool-input", (input: { arguments?: { projectId?: string; environmentId?: string } }) => {
  const { projectId, environmentId } = input.arguments ?? {};
  if (projectId) show({ kind: "project", id: projectId, name: projectId, host: environmentId });
});
opened.then((result) => {
  allowed = openingOf(result)?.changes ?? allowed;
  showHeader();
});
fill(document.querySelector("main") ?? document.body, header, changesPlace, view);
showHeader();
await connect();
if (!subject) show(undefined);

function show(next: Subject | undefined): void {
  subject = next;
  showHeader();
  if (!subject) fleetView ??= fleet(loadOverview, open);
  fill(view, subject ? details(subject) : fleetView);
}

function open(next: Subject): void {
  if (!subject) pressed = document.activeElement;
  show(next);
  header.querySelector("h1")?.focus();
}

function back(): void {
  show(undefined);
  (pressed instanceof HTMLElement && pressed.isConnected ? pressed : header.querySelector("h1"))?.focus();
}

function refresh(): void {
  [fleetView, firstOverview] = [subject ? undefined : fleet(readOverview, open), undefined];
  fill(view, subject ? details(subject) : fleetView);
}

function showHeader(): void {
  const shown = subject;
  const changeButton = (action: Change): Child =>
    shown?.kind === "project" && button(VERBS[action], () => propose(action, shown, refresh));
  fill(
    header,
    shown && button("‹ All hosts", back, "button quiet back"),
    h("h1", { tabIndex: -1 }, shown ? [shown.name, " ", muted(shown.host)] : "Arcane"),
    h("div", { className: "buttons" }, allowed.map(changeButton), button("Refresh", refresh)),
  );
}

/** The tool that opened the page has read the overview already. */
async function loadOverview(): Promise<Overview> {
  const result = await firstOverview;
  firstOverview = undefined;
  const age = Date.now() - (openingOf(result)?.time ?? 0);
  return result && Math.abs(age) < FRESH_MS ? settle(result, {}) : readOverview();
}

function readOverview(): Promise<Overview> {
  return read("fleet.overview", { detail: "full" });
}

function openingOf(result: CallToolResult | undefined): Opening | undefined {
  return result?._meta?.["arcane-mcp/dashboard"] as Opening | undefined;
}

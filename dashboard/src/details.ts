// The view of one project or container: its findings, its log and its checkpoints.

import { type Checkpoint, type Diagnosis, type Finding, type List, type Log, read } from "./arcane.ts";
import {
  badge,
  bullets,
  button,
  type Child,
  empty,
  folded,
  h,
  loading,
  muted,
  prose,
  section,
  words,
} from "./dom.ts";
import { type Open, paramsOf, type Subject } from "./subject.ts";

const LOG_LINES = 100;
const MOST_CHECKPOINTS = 5;

export function details(subject: Subject, open: Open): HTMLElement {
  const params = paramsOf(subject);
  const diagnose = () => read<Diagnosis>(`${subject.kind}.diagnose`, params);
  const readLog = () => read<Log>(`${subject.kind}.logs`, { ...params, tail: LOG_LINES });
  const readCheckpoints = () => read<List<Checkpoint>>("checkpoint.list", params);
  const openProject = (name: string) => open({ kind: "project", id: name, name, host: subject.host });
  return h(
    "div",
    {},
    loading("the findings", diagnose, (diagnosis) => findings(diagnosis, openProject)),
    section("Log", loading("the log", readLog, log)),
    subject.kind === "project" &&
      section("Checkpoints", loading("the checkpoints", readCheckpoints, checkpoints)),
  );
}

function findings(
  { findings, services, troubled, state, project }: Diagnosis,
  openProject: (name: string) => void,
): Child {
  const isTroubled = troubled !== undefined || state !== undefined;
  const none = isTroubled
    ? "No cause that is known was found. The log may show one."
    : "Nothing was found wrong.";
  return [
    state &&
      h(
        "p",
        { className: "line" },
        state,
        project && button(`Open project ${project}`, () => openProject(project)),
      ),
    section("Findings", findings?.map(finding) ?? empty(none)),
    services && section("Services", h("ul", { className: "rows" }, services.map(service))),
  ];
}

function finding({ cause, certainty, facts, log, fix }: Finding): Child {
  const tone = certainty === "possible" ? "warn" : "bad";
  return h(
    "article",
    { className: "panel" },
    h("p", { className: "line" }, h("strong", {}, prose(cause)), badge(tone, words(certainty))),
    bullets(facts),
    log && h("pre", {}, log.join("\n")),
    fix && h("p", {}, h("strong", {}, "To mend it: "), prose(fix)),
  );
}

function service({ service, state, health }: NonNullable<Diagnosis["services"]>[number]): Child {
  const what = h("span", { className: "what" }, h("strong", {}, service), muted(state));
  const tone = health === "healthy" ? "good" : health === "unhealthy" ? "bad" : "plain";
  return h("li", {}, h("div", { className: "row" }, what, health && badge(tone, words(health))));
}

function log({ lines }: Log): Child {
  if (!lines?.length) return empty("The log is empty.");
  return h(
    "div",
    { className: "log", tabIndex: 0, role: "log", ariaLabel: "The last lines" },
    h("pre", {}, lines.join("\n")),
  );
}

function checkpoints({ items }: List<Checkpoint>): Child {
  if (!items?.length) return empty("There are none yet. A change through this server saves one first.");
  return folded(items, MOST_CHECKPOINTS, "rows", ({ id, time, cause, size, data }) => {
    const when = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    const what = h(
      "span",
      { className: "what" },
      h("strong", {}, id),
      muted([when, cause, size].filter(Boolean).join(" · ")),
    );
    return h("div", { className: "row" }, what, badge(data ? "info" : "plain", data ? "With data" : "Files"));
  });
}

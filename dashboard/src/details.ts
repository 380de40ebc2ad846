// The view of one project or container: its findings, its log and its checkpoints.

import { type Checkpoint, type Checkpoints, type Diagnosis, type Finding, type Log, read } from "./arcane.ts";
import {
  badge,
  bullets,
  type Child,
  empty,
  facts,
  folded,
  footnote,
  h,
  loading,
  muted,
  notice,
  prose,
  section,
  words,
} from "./dom.ts";
import { paramsOf, type Subject } from "./subject.ts";

const LOG_LINES = 100;
const MOST_CHECKPOINTS = 5;

export function details(subject: Subject): HTMLElement {
  const params = paramsOf(subject);
  const diagnose = () => read<Diagnosis>(`${subject.kind}.diagnose`, params);
  const readLog = () => read<Log>(`${subject.kind}.logs`, { ...params, tail: LOG_LINES });
  const readCheckpoints = () => read<Checkpoints>("checkpoint.list", params);
  return h(
    "div",
    {},
    loading("the findings", diagnose, findings),
    section("Log", loading("the log", readLog, log)),
    subject.kind === "project" &&
      section("Checkpoints", loading("the checkpoints", readCheckpoints, checkpoints)),
  );
}

function findings({
  findings = [],
  services = [],
  configurationError,
  notRead = {},
  hint,
  state,
}: Diagnosis): Child {
  const gaps = Object.entries(notRead).map(([part, why]) => footnote(`Not read: ${part}. ${why}`));
  const none = hint
    ? "No cause that is known was found. The log may show one."
    : `Nothing was found wrong${gaps.length > 0 ? " in what could be read" : ""}.`;
  return [
    state && h("p", { className: "muted" }, state),
    section(
      "Findings",
      !!configurationError &&
        notice(
          "bad",
          h("strong", {}, "Arcane reports an error in its configuration."),
          facts(configurationError),
        ),
      findings.map(finding),
      findings.length === 0 && !configurationError && empty(none),
      gaps,
    ),
    services.length > 0 && section("Services", h("ul", { className: "rows" }, services.map(service))),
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

function checkpoints({ items = [], unfinished = [] }: Checkpoints): Child {
  return [
    unfinished.map((what) => notice("warn", h("p", {}, prose(`${what} is going on, or was cut short.`)))),
    items.length > 0
      ? folded(items, MOST_CHECKPOINTS, "rows", checkpoint)
      : empty("There are none yet. An upgrade or an edit through this server saves one first."),
  ];
}

function checkpoint({ id, time, cause, size, data }: Checkpoint): Child {
  const when = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const what = h(
    "span",
    { className: "what" },
    h("strong", {}, id),
    muted([when, cause, size].filter(Boolean).join(" · ")),
  );
  return h("div", { className: "row" }, what, badge(data ? "info" : "plain", data ? "With data" : "Files"));
}

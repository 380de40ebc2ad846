// The list of what is wrong.

import type { Problem } from "./arcane.ts";
import { badge, button, type Child, empty, folded, h, muted, prose, words } from "./dom.ts";
import type { Open, Subject } from "./subject.ts";

const MOST_ROWS = 6;
/** Any other kind means that something is down. */
const WARNINGS = ["unfinished", "restarted", "errors", "exited", "partly_running", "memory_full"];

/** Those of one host, or of all. */
export function problemRows(problems: Problem[], host: string | undefined, open: Open): Child {
  const shown = problems.filter((problem) => !host || problem.host === host);
  if (shown.length === 0) return empty(`Nothing was found wrong${host ? ` on ${host}` : ""}.`);
  return folded(shown, MOST_ROWS, "rows", (problem) => row(problem, open));
}

export function problemBadge({ kind }: Problem): HTMLElement {
  return badge(WARNINGS.includes(kind) ? "warn" : "bad", words(kind));
}

function row(problem: Problem, open: Open): Child {
  const { host, problem: text, kind } = problem;
  const what = kind === "host_down" ? prose(`${host}: ${text}`) : [h("span", {}, prose(text)), muted(host)];
  const content = [h("span", { className: "what" }, what), problemBadge(problem)];
  const subject = subjectOf(problem);
  return subject ? button(content, () => open(subject), "row") : h("div", { className: "row" }, content);
}

function subjectOf({ host, project, call }: Problem): Subject | undefined {
  const container = call?.params?.containerId;
  if (project) return { kind: "project", id: call?.params?.projectId ?? project, name: project, host };
  return container ? { kind: "container", id: container, name: container, host } : undefined;
}

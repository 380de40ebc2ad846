// The list of what is wrong.

import type { Problem, Project } from "./arcane.ts";
import { badge, button, type Child, empty, folded, h, muted, prose, words } from "./dom.ts";
import type { Subject } from "./subject.ts";

type Choose = (problem: Problem) => void;

const MOST_ROWS = 6;
/** Any other kind means that something is down. */
const WARNINGS = ["unfinished", "restarted", "errors", "exited", "partly_running", "memory_full"];

/** Those of one host, or of all. */
export function problemRows(problems: Problem[], host: string | undefined, choose: Choose): Child {
  const shown = problems.filter((problem) => !host || problem.host === host);
  if (shown.length === 0) return empty(`Nothing was found wrong${host ? ` on ${host}` : ""}.`);
  return folded(shown, MOST_ROWS, "rows", (problem) => row(problem, choose));
}

export function problemBadge({ kind }: Problem): HTMLElement {
  return badge(WARNINGS.includes(kind) ? "warn" : "bad", words(kind));
}

function row(problem: Problem, choose: Choose): Child {
  const { host, problem: text, kind, call } = problem;
  const what = kind === "host_down" ? prose(`${host}: ${text}`) : [h("span", {}, prose(text)), muted(host)];
  const content = [h("span", { className: "what" }, what), problemBadge(problem)];
  return call?.params?.projectId || call?.params?.containerId
    ? button(content, () => choose(problem), "row")
    : h("div", { className: "row" }, content);
}

/** A container leads to its project only if Arcane knows that: Compose may have started it from elsewhere. */
export async function subjectOf(
  { host, project, call }: Problem,
  find: (name: string, host: string) => Promise<Project | undefined>,
): Promise<Subject> {
  const { projectId, containerId = "" } = call?.params ?? {};
  const id = projectId ?? (project && (await find(project, host))?.id);
  return id
    ? { kind: "project", id, name: project ?? id, host }
    : { kind: "container", id: containerId, name: containerId, host };
}

// The list of projects: first those with a problem, then those with an update.

import type { List, Problem, Project } from "./arcane.ts";
import {
  badge,
  button,
  type Child,
  count,
  empty,
  fill,
  folded,
  footnote,
  h,
  loading,
  muted,
  words,
} from "./dom.ts";
import { problemBadge } from "./problems.ts";
import type { Open } from "./subject.ts";

const MOST_ROWS = 8;

export function projectList(load: () => Promise<List<Project>>, problems: Problem[], open: Open) {
  const search = h("input", { type: "search", placeholder: "Find a project", ariaLabel: "Find a project" });
  const place = h("div", {});
  let projects: Project[] = [];
  let host: string | undefined;

  // The overview gives the worst problem first.
  const worstOf = ({ name, environment }: Project) =>
    problems.find(({ host, project }) => project === name && host === environment);
  const urgency = (project: Project) => (worstOf(project) ? 2 : 0) + (project.updates ? 1 : 0);
  const show = () => {
    const query = search.value.trim().toLowerCase();
    const shown = projects.filter(
      ({ name, environment }) => (!host || environment === host) && name.toLowerCase().includes(query),
    );
    const none = query ? "No project has such a name." : `No projects are known${host ? ` on ${host}` : ""}.`;
    const rows = folded(shown, MOST_ROWS, "rows", (project) => row(project, worstOf(project), open));
    fill(place, shown.length > 0 ? rows : empty(none));
  };
  search.oninput = show;

  const element = loading("the projects", load, ({ items = [], failedEnvironments = [], pagination }) => {
    projects = items.toSorted((a, b) => urgency(b) - urgency(a) || a.name.localeCompare(b.name));
    show();
    const missing = failedEnvironments.map(({ environment }) => environment).join(", ");
    const leftOut = (pagination?.totalItems ?? 0) - items.length;
    return [
      items.length > MOST_ROWS && search,
      place,
      missing && footnote(`Not read: ${missing}.`),
      leftOut > 0 && footnote(`The list is too long, and lacks ${count(leftOut, "project")}.`),
    ];
  });
  const narrowTo = (chosen?: string) => {
    host = chosen;
    show();
  };
  return { element, narrowTo };
}

function row(project: Project, problem: Problem | undefined, open: Open): Child {
  const { id, name, environment, status, running, services, updates } = project;
  const tone = status === "running" ? "good" : running ? "warn" : "plain";
  const content = [
    h("span", { className: "what" }, h("strong", {}, name), muted(environment)),
    updates && badge("info", count(updates.length, "update")),
    problem ? problemBadge(problem) : badge(tone, running ? `${running} of ${services} up` : words(status)),
  ];
  return button(content, () => open({ kind: "project", id, name, host: environment }), "row");
}

// The list of projects: first those with a problem, then those with an update.

import type { List, Overview, Problem, Project } from "./arcane.ts";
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

export function projectList(load: () => Promise<List<Project>>, overview: Overview, open: Open) {
  const search = h("input", { type: "search", placeholder: "Find a project", ariaLabel: "Find a project" });
  const place = h("div", {});
  let projects: Project[] = [];
  let host: string | undefined;
  let latest: Promise<List<Project>> | undefined;

  // The overview gives the worst problem first.
  const worstOf = ({ name, environment }: Project) =>
    overview.problems?.find(({ host, project }) => project === name && host === environment);
  const worstLast = overview.problems?.toReversed() ?? [];
  const urgency = (project: Project) => {
    const worst = worstOf(project);
    return worst ? 2 + worstLast.indexOf(worst) : project.updates?.length ? 1 : 0;
  };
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

  const reload = () => {
    latest = load();
    return latest;
  };
  const element = loading("the projects", reload, ({ items = [], failedEnvironments = [], pagination }) => {
    projects = items
      .map((project) => ({ ...project, updates: updatesOf(project, overview) }))
      .toSorted((a, b) => urgency(b) - urgency(a) || a.name.localeCompare(b.name));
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
  const find = async (name: string, host: string) =>
    (await latest?.catch(() => undefined))?.items?.find(
      (project) => project.name === name && project.environment === host,
    );
  return { element, narrowTo, find };
}

/** Arcane's list also counts an image that the project has tried and rolled back. The overview does not. */
function updatesOf(
  { name, environment, updates = [] }: Project,
  { problems = [], hint, notRead = [] }: Overview,
): string[] {
  const named = problems.flatMap(({ host, users, problem }) =>
    host === environment && users?.includes(name) ? problem : [],
  );
  const isPartial = hint || notRead.some((gap) => gap.startsWith("updates of"));
  return isPartial && named.length === 0 ? updates : named;
}

function row(project: Project, problem: Problem | undefined, open: Open): Child {
  const { id, name, environment, status, running, services, updates } = project;
  const tone = status === "running" ? "good" : running ? "warn" : "plain";
  const content = [
    h("span", { className: "what" }, h("strong", {}, name), muted(environment)),
    !!updates?.length && badge("info", count(updates.length, "update")),
    problem ? problemBadge(problem) : badge(tone, running ? `${running} of ${services} up` : words(status)),
  ];
  return button(content, () => open({ kind: "project", id, name, host: environment }), "row");
}

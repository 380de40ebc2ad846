// The first view: the hosts, what is wrong, and the projects.

import { type List, type Overview, type Project, read } from "./arcane.ts";
import { type Child, count, fill, footnote, h, loading, section } from "./dom.ts";
import { hostCards } from "./hosts.ts";
import { problemRows } from "./problems.ts";
import { projectList } from "./projects.ts";
import type { Open } from "./subject.ts";

export function fleet(loadOverview: () => Promise<Overview>, open: Open): HTMLElement {
  const loadProjects = begun(() => read<List<Project>>("project.list", { environmentId: "all", limit: -1 }));
  return loading("the hosts", loadOverview, (overview) => sections(overview, loadProjects, open));
}

function sections(overview: Overview, loadProjects: () => Promise<List<Project>>, open: Open): Child {
  const { hosts = [], notRead = [], notes = [] } = overview;
  // An update is shown with its project.
  const problems = (overview.problems ?? []).filter(({ kind }) => kind !== "update");
  const problemsPlace = h("div", {}, problemRows(problems, undefined, open));
  const projects = projectList(loadProjects, problems, open);
  const choose = (host?: string) => {
    fill(problemsPlace, problemRows(problems, host, open));
    projects.narrowTo(host);
  };
  const online = hosts.filter(({ status }) => status === "online").length;
  const summary = `${online} of ${count(hosts.length, "host")} online, ${count(problems.length, "problem")}`;
  return [
    h("p", { className: "muted" }, summary),
    section("Hosts", hostCards(hosts, problems, choose)),
    section("Problems", problemsPlace, [...notRead, ...notes].map(footnote)),
    section("Projects", projects.element),
  ];
}

/** Starts a read now, for whoever asks first. Whoever asks later gets a new one. */
function begun<Value>(load: () => Promise<Value>): () => Promise<Value> {
  const early = [load()];
  early[0]?.catch(() => "Whoever asks is told.");
  return () => early.pop() ?? load();
}

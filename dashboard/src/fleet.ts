// The first view: the hosts, what is wrong, and the projects.

import { type List, type Overview, type Problem, type Project, read } from "./arcane.ts";
import { type Child, count, fill, footnote, h, loading, section } from "./dom.ts";
import { hostCards } from "./hosts.ts";
import { problemRows, subjectOf } from "./problems.ts";
import { projectList } from "./projects.ts";
import type { Open } from "./subject.ts";

export function fleet(loadOverview: () => Promise<Overview>, open: Open): HTMLElement {
  const loadProjects = begun(() => read<List<Project>>("project.list", { environmentId: "all", limit: -1 }));
  return loading("the hosts", loadOverview, (overview) => sections(overview, loadProjects, open));
}

function sections(overview: Overview, loadProjects: () => Promise<List<Project>>, open: Open): Child {
  const { hosts = [], notRead = [], notes = [], hint } = overview;
  const problems = problemsOf(overview);
  // Updates come last, so a list that reaches them has lost no problem.
  const isCut = !!hint && problems.length === overview.problems?.length;
  const projects = projectList(loadProjects, overview, open);
  const rows = (whole: Overview, host?: string) =>
    problemRows(problemsOf(whole), host, async (problem) => open(await subjectOf(problem, projects.find)));
  const problemsPlace = h("div", {});
  const choose = (host?: string) => {
    const readHost = () => read<Overview>("fleet.overview", { environmentId: host, detail: "full" });
    fill(
      problemsPlace,
      isCut && host
        ? loading("the problems", readHost, (own) => rows(own, host))
        : [
            rows(overview, host),
            isCut && footnote("Lesser problems are left out. Press a host to see its own."),
          ],
    );
    projects.narrowTo(host);
  };
  choose();
  const online = hosts.filter(({ status }) => status === "online").length;
  const found = `${isCut ? "at least " : ""}${count(problems.length, "problem")}`;
  return [
    h("p", { className: "muted" }, `${online} of ${count(hosts.length, "host")} online, ${found}`),
    section("Hosts", hostCards(hosts, problems, isCut, choose)),
    section("Problems", problemsPlace, [...notRead.map((gap) => `Not read: ${gap}`), ...notes].map(footnote)),
    section("Projects", projects.element),
  ];
}

/** An update is no problem here, and is shown with its project. */
function problemsOf({ problems = [] }: Overview): Problem[] {
  return problems.filter(({ kind }) => kind !== "update");
}

/** Starts a read now, for whoever asks first. Whoever asks later gets a new one. */
function begun<Value>(load: () => Promise<Value>): () => Promise<Value> {
  const early = [load()];
  early[0]?.catch(() => "Whoever asks is told.");
  return () => early.pop() ?? load();
}

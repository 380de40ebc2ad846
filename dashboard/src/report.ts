// How a change has ended: the sentences that matter, and then all the rest, folded away.

import type { Facts } from "./arcane.ts";
import { bullets, type Child, facts, h, prose, words } from "./dom.ts";

type Ending = {
  error?: string;
  outcome?: string;
  status?: string;
  undone?: string;
  safeMode?: string;
  changes?: { service: string; from: string; to: string }[];
  verified?: string;
  rolledBack?: string;
  failed?: { container?: string; problem?: string; log?: string[] }[];
  hint?: string;
};

/** These tell a model or a program what the page says in its own way. */
const UNSHOWN = ["fault", "untrusted", "activityId"];

export function report(result: Facts): Child {
  const { error, outcome, status, undone, safeMode, changes, verified, rolledBack, failed, hint, ...rest } =
    result as Ending;
  if (safeMode) return h("p", {}, h("strong", {}, "The server is in safe mode, so nothing was sent."));
  const headline = error ?? (undone ? `Undone: \`${undone}\`.` : `${words(outcome ?? status ?? "done")}.`);
  const moves = changes?.map(({ service, from, to }) => `${service}: from ${from} to ${to}`);
  const others = Object.entries(rest).filter(([name]) => !UNSHOWN.includes(name));
  return [
    h("p", {}, h("strong", {}, prose(headline), error && outcome && ` ${words(outcome)}.`)),
    failed?.map(({ container, problem, log }) => [
      h("p", {}, `${container}: ${problem}`),
      log && h("pre", {}, log.join("\n")),
    ]),
    bullets([moves ?? [], verified ?? [], rolledBack ?? []].flat()),
    hint && h("p", { className: "muted" }, prose(hint)),
    others.length > 0 && h("details", {}, h("summary", {}, "All details"), facts(Object.fromEntries(others))),
  ];
}

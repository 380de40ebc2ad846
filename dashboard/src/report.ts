// How a change has ended: the sentences that matter, and then all the rest, folded away.

import type { Facts } from "./arcane.ts";
import { bullets, type Child, facts, h, prose, titled, words } from "./dom.ts";

type Failed = { container?: string; problem?: string; log?: string[] };
type Ending = {
  error?: string;
  fault?: string;
  outcome?: string;
  status?: string;
  undone?: string;
  safeMode?: string;
  changes?: { service: string; from: string; to: string }[];
  verified?: string;
  rolledBack?: string;
  failed?: Failed[];
  failedAfterRollback?: Failed[];
  hint?: string;
};

/** What a change has left undone, each with its title. It is never folded away. */
const CAVEATS = {
  noUndo: "It cannot be undone",
  notSaved: "Not in the checkpoint",
  notRestored: "Not restored",
  lostTheirNetwork: "These lost their network, and must be recreated",
  otherImages: "These do not run the image that they ran then",
  notUpgraded: "Not upgraded",
  notPulled: "Not pulled",
  notChecked: "Not checked for a newer image",
  errors: "Errors that the log repeats",
};
/** These tell a model or a program what the page says in its own way. */
const UNSHOWN = ["fault", "untrusted", "activityId"];

/** In a word or a few. */
export function endingOf({ error, fault, outcome, status, safeMode }: Ending): string {
  if (safeMode) return "not sent";
  if (error) return outcome ?? (fault === "outcome_unknown" ? "outcome unknown" : "failed");
  // The outcome is `up_to_date` also where a newer image was passed over.
  return status ?? outcome ?? "done";
}

export function toneOf(result: Facts): "good" | "warn" | "bad" {
  if (["not sent", "unproven", "outcome unknown"].includes(endingOf(result))) return "warn";
  if (result.error) return "bad";
  return Object.keys(CAVEATS).some((name) => linesOf(result[name]).length > 0) ? "warn" : "good";
}

export function report(result: Facts): Child {
  const {
    error,
    outcome,
    status,
    undone,
    safeMode,
    changes,
    verified,
    rolledBack,
    failed,
    failedAfterRollback,
    hint,
    ...rest
  } = result as Ending;
  if (safeMode) return h("p", {}, h("strong", {}, "The server is in safe mode, so nothing was sent."));
  const headline = error ?? (undone ? `Undone: \`${undone}\`.` : `${words(endingOf(result))}.`);
  const moves = changes?.map(
    ({ service, from, to }) => `${service}: ${rolledBack ? "tried to go " : ""}from ${from} to ${to}`,
  );
  const others = Object.entries(rest).filter(([name]) => !UNSHOWN.includes(name) && !(name in CAVEATS));
  return [
    h("p", {}, h("strong", {}, prose(headline), error && outcome && ` ${words(outcome)}.`)),
    failed?.map(failure),
    bullets([moves ?? [], verified ?? [], rolledBack ?? []].flat()),
    !!failedAfterRollback?.length && [h("h3", {}, "After the rollback"), failedAfterRollback.map(failure)],
    Object.entries(CAVEATS).map(([name, title]) => titled(title, linesOf(result[name]))),
    hint && h("p", { className: "muted" }, prose(hint)),
    others.length > 0 && h("details", {}, h("summary", {}, "All details"), facts(Object.fromEntries(others))),
  ];
}

function failure({ container, problem, log }: Failed): Child {
  return [h("p", {}, `${container}: ${problem}`), !!log?.length && h("pre", {}, log.join("\n"))];
}

/** A caveat is a sentence, a list, or a reason for each name. */
function linesOf(caveat: unknown): string[] {
  if (typeof caveat === "string" || Array.isArray(caveat)) return [caveat].flat();
  return Object.entries(caveat ?? {}).map(([name, reason]) => `${name}: ${reason}`);
}

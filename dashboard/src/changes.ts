// A change, from its plan through the user's yes and its progress to its outcome.

import { type Change, change, type Facts, factsOf, type Plan, read, type Step } from "./arcane.ts";
import { button, type Child, fill, h, muted, prose, titled } from "./dom.ts";
import { tellModel } from "./host.ts";
import { endingOf, report, toneOf } from "./report.ts";
import { paramsOf, type Subject } from "./subject.ts";

export const VERBS: Record<Change, string> = {
  "project.restart": "Restart",
  "project.upgrade": "Upgrade",
  "project.undo": "Undo",
};
const STEPS: Record<string, string> = {
  "image.pull": "Pull",
  "project.up": "Deploy the project",
  "project.restart": "Restart its containers, as they are",
};

/** Every view shows this, so that a change stays in sight while the user looks elsewhere. */
export const changesPlace = h("div", {});
const history: string[] = [];

/** `onChanged` is called once the change has ended, well or badly. */
export function propose(action: Change, subject: Subject, onChanged: () => void): void {
  const opener = document.activeElement as HTMLElement | null;
  const [verb, params] = [VERBS[action], paramsOf(subject)];
  const title =
    action === "project.undo" ? `Undo the last change of ${subject.name}` : `${verb} ${subject.name}`;
  const body = h("div", { ariaLive: "polite" });
  const panel = h("section", { ariaLabel: title, tabIndex: -1 }, h("h2", {}, title), body);

  const show = (stage: "planned" | "running" | "good" | "warn" | "bad", ...content: Child[]) => {
    // The button that has the focus is about to go.
    if (panel.contains(document.activeElement)) panel.focus();
    panel.className = `change ${stage}`;
    fill(body, content);
  };
  const close = () => {
    panel.remove();
    opener?.focus();
  };
  const end = (result: Facts) => show(toneOf(result), report(result), button("Close", close));
  const fail = (error: unknown) => end(factsOf(error));
  const readPlan = () => read<Plan>(action, params);

  const offer = (plan: Plan, remark?: string) => {
    const choices = [
      button(`${verb} now`, () => run(plan).catch(fail), "button primary"),
      button("Cancel", close),
    ];
    show(
      "planned",
      remark && h("p", {}, h("strong", {}, remark)),
      described(plan),
      h("div", { className: "buttons" }, choices),
    );
  };
  const run = async (shown: Plan) => {
    const progress = h("p", {}, "Starting…");
    show(
      "running",
      h("progress", { ariaLabel: title }),
      progress,
      muted("It goes on if you leave this page."),
    );
    // The plan may have been on the screen for hours.
    const plan = await readPlan();
    if (outline(plan) !== outline(shown))
      return offer(plan, "Things have changed, so nothing was done. This is the new plan.");
    const result = await change(action, params, (message) => fill(progress, prose(message))).catch(factsOf);
    end(result);
    history.push(`${action} ${JSON.stringify(params)}: ${endingOf(result)}`);
    tellModel(`The user ran these from the dashboard.\n${history.join("\n")}`);
    onChanged();
  };

  panel.onkeydown = ({ key }) => {
    if (key === "Escape" && !panel.matches(".running")) close();
  };
  for (const earlier of changesPlace.querySelectorAll(".change:not(.running)")) earlier.remove();
  changesPlace.prepend(panel);
  show("planned", h("p", { className: "skeleton" }, "Planning…"));
  panel.focus();
  readPlan().then(offer, fail);
}

function described({ request, steps = request ? [request] : [], restored, impact }: Plan): Child {
  const inWords = ({ action = "", then, body }: Step) =>
    then ?? `${STEPS[action] ?? `\`${action}\``} ${body?.imageName ?? ""}`;
  return [
    h(
      "ol",
      {},
      steps.map((step) => h("li", {}, prose(inWords(step)))),
    ),
    titled("What comes back", restored),
    titled("What it affects", impact),
  ];
}

/** The impact is taken without its figures, since it names ages and sizes, which move. */
function outline({ request, steps, changes, restored, impact }: Plan): string {
  return JSON.stringify([
    request,
    steps,
    changes,
    restored,
    impact?.map((line) => line.replace(/[\d.]/g, "")),
  ]);
}

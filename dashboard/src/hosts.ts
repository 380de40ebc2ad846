// The cards of the hosts, each with its CPU, memory and disk.

import { type Host, type Problem, read, type Stats } from "./arcane.ts";
import { badge, button, type Child, count, empty, fill, folded, h, muted, words } from "./dom.ts";

const MOST_CARDS = 6;
/** Arcane allows one address five sockets for statistics. */
const SAMPLES_AT_ONCE = 4;
const HIGH_PERCENT = 80;
const FULL_PERCENT = 90;

/**
 * Pressing a card chooses its host, and pressing it again chooses all. If the list of problems `isCut`, any host
 * may have more than it shows.
 */
export function hostCards(
  hosts: Host[],
  allProblems: Problem[],
  isCut: boolean,
  choose: (name?: string) => void,
): Child {
  if (hosts.length === 0) return empty("Arcane shows you no hosts.");
  const problemsOf = ({ name }: Host) => allProblems.filter(({ host }) => host === name).length;
  const queues: Promise<unknown>[] = [];
  let [sampled, pressed] = [0, undefined as HTMLElement | undefined];

  const usageOf = (host: Host) => {
    const place = h(
      "span",
      { className: "meters", ariaBusy: "true" },
      ["CPU", "Memory", "Disk"].map((label) => meter(label)),
    );
    const queue = sampled++ % SAMPLES_AT_ONCE;
    queues[queue] = Promise.resolve(queues[queue])
      .then(() => read<Stats>("system.stats", { environmentId: host.name }))
      .then(meters, (error: Error) => muted(`No statistics. ${error.message}`))
      .then((content) => Object.assign(fill(place, content), { ariaBusy: "false" }));
    return place;
  };
  const card = (host: Host) => {
    const [isOnline, problems] = [host.status === "online", problemsOf(host)];
    const state = !isOnline
      ? badge(host.status === "disabled" ? "plain" : "bad", words(host.status))
      : problems
        ? badge("warn", isCut ? `${problems}+ problems` : count(problems, "problem"))
        : isCut
          ? badge("plain", "May have problems")
          : badge("good", "Online");
    const content = [
      h("span", { className: "line" }, h("strong", {}, host.name), state),
      isOnline
        ? [
            muted(`${host.running ?? 0} of ${count(host.containers ?? 0, "container")} running`),
            usageOf(host),
          ]
        : muted("Nothing is known of its containers."),
    ];
    const element = button(
      content,
      () => {
        if (pressed) pressed.ariaPressed = "false";
        pressed = pressed === element ? undefined : Object.assign(element, { ariaPressed: "true" });
        choose(pressed && host.name);
      },
      "card",
    );
    return Object.assign(element, { ariaPressed: "false" });
  };
  const worstFirst = hosts.toSorted((a, b) => Math.sign(problemsOf(b)) - Math.sign(problemsOf(a)));
  return folded(worstFirst, MOST_CARDS, "cards", card);
}

function meters({ cpuPercent, memory, disk, bytes }: Stats): Child {
  return [
    meter("CPU", cpuPercent),
    meter("Memory", (100 * bytes.memory) / bytes.memoryTotal, memory),
    meter("Disk", (100 * bytes.disk) / bytes.diskTotal, disk),
  ];
}

function meter(label: string, percent = Number.NaN, title = ""): Child {
  const isKnown = Number.isFinite(percent);
  const level = h("span", {
    className: percent >= FULL_PERCENT ? "bad" : percent >= HIGH_PERCENT ? "warn" : "info",
  });
  level.style.width = `${isKnown ? Math.min(percent, 100) : 0}%`;
  return [
    muted(label),
    h("span", { className: "bar", title }, level),
    h("span", { className: "figure", title }, isKnown ? `${Math.round(percent)}%` : "–"),
  ];
}

// The parts that every view is made of. Whatever is shown becomes a text node, and nothing is parsed as HTML.

import { factsOf } from "./arcane.ts";

export type Child = Node | string | false | undefined | Child[];
export type Tone = "good" | "bad" | "warn" | "info" | "plain";

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(Object.assign(document.createElement(tag), properties), children);
}

export function fill<Parent extends Element>(parent: Parent, ...children: Child[]): Parent {
  const nodes = (child: Child): (Node | string)[] =>
    Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : [];
  parent.replaceChildren(...nodes(children));
  return parent;
}

export function button(label: Child, onclick: () => void, className = "button"): HTMLButtonElement {
  return h("button", { type: "button", className, onclick }, label);
}

export function badge(tone: Tone, label: string): HTMLElement {
  return h("span", { className: `badge ${tone}` }, label);
}

export function muted(text: Child): HTMLElement {
  return h("span", { className: "muted" }, text);
}

export function empty(text: string): HTMLElement {
  return h("p", { className: "empty" }, text);
}

export function footnote(text: string): HTMLElement {
  return h("p", { className: "footnote" }, prose(text));
}

export function section(title: string, ...content: Child[]): HTMLElement {
  return h("section", { ariaLabel: title }, h("h2", {}, title), content);
}

export function bullets(lines: string[] = []): Child {
  return (
    lines.length > 0 &&
    h(
      "ul",
      { className: "bullets" },
      lines.map((line) => h("li", {}, prose(line))),
    )
  );
}

export function titled(title: string, lines: string[] = []): Child {
  return lines.length > 0 && h("div", {}, h("h3", {}, title), bullets(lines));
}

export function notice(tone: Tone, ...content: Child[]): HTMLElement {
  return h("div", { className: `notice ${tone}` }, content);
}

/** A sentence of the server's, which marks code with backticks. */
export function prose(text: string): Child {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** `notUpgraded` and `up_to_date` as words. */
export function words(name: string): string {
  const spaced = name.replace(/([a-z])([A-Z])/g, "$1 $2").replaceAll("_", " ");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1).toLowerCase();
}

/** A place that says that it is loading, and then shows the value, or the failure and a way to try again. */
export function loading<Value>(
  what: string,
  load: () => Promise<Value>,
  show: (value: Value) => Child,
): HTMLElement {
  const place = h("div", { tabIndex: -1 });
  const attempt = async () => {
    place.ariaBusy = "true";
    fill(place, h("p", { className: "skeleton", role: "status" }, `Loading ${what}…`));
    try {
      fill(place, show(await load()));
    } catch (error) {
      const retry = button("Try again", () => {
        place.focus();
        attempt();
      });
      fill(place, h("div", { className: "notice bad", role: "alert" }, explanation(error), retry));
    }
    place.ariaBusy = "false";
  };
  attempt();
  return place;
}

function explanation(failure: unknown): Child {
  const { error, hint } = factsOf(failure);
  return [
    h("p", {}, h("strong", {}, prose(String(error)))),
    typeof hint === "string" && h("p", { className: "muted" }, prose(hint)),
  ];
}

/** A result of any shape, as names and values. */
export function facts(value: unknown): Child {
  if (Array.isArray(value)) return value.map((item) => h("div", {}, facts(item)));
  if (typeof value !== "object" || value === null) return prose(String(value));
  const rows = Object.entries(value).map(([name, member]) => [
    h("dt", {}, words(name)),
    h("dd", {}, facts(member)),
  ]);
  return rows.length > 0 && h("dl", {}, rows);
}

/** The first few of a long list, and a button for the rest. A row is made only once it is shown. */
export function folded<Item>(
  items: Item[],
  most: number,
  className: string,
  row: (item: Item) => Child,
): Child {
  const rows = (some: Item[]) => some.map((item) => h("li", {}, row(item)));
  const list = h("ul", { className }, rows(items.slice(0, most)));
  const more = button(
    `Show all ${items.length}`,
    () => {
      const rest = rows(items.slice(most));
      list.append(...rest);
      // The button goes, so the keyboard carries on where the new rows begin.
      if (rest[0]) Object.assign(rest[0], { tabIndex: -1 }).focus();
      more.remove();
    },
    "button quiet",
  );
  return [list, items.length > most && more];
}

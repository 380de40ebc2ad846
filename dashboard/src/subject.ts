// What a detailed view, or a change, is about.

export type Subject = {
  kind: "project" | "container";
  id: string;
  name: string;
  /** Without one, the server's default host is meant. */
  host?: string;
};

export function paramsOf({ kind, id, host }: Subject): object {
  return { environmentId: host, [`${kind}Id`]: id };
}

export type Open = (subject: Subject) => void;

// Makes one HTML page of the sources.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

const SOURCES = join(import.meta.dirname, "../src");

export async function page(): Promise<string> {
  const [template, style, script] = await Promise.all([
    readFile(join(SOURCES, "index.html"), "utf8"),
    bundle(join(SOURCES, "style.css")),
    bundle(join(SOURCES, "main.ts")),
  ]);
  return template.replace("/* style.css */", () => style).replace("/* main.ts */", () => script);
}

/** esbuild escapes whatever would end an inline element. */
export async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    format: "esm",
    minify: true,
    lineLimit: 160,
    write: false,
  });
  return outputFiles.map(({ text }) => text.trim()).join("");
}

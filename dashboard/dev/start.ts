// Opens the dashboard on the demo, built anew from its sources at each reload. With `--real` it uses the Arcane
// that the environment names.

import { page } from "./bundle.ts";
import { stage } from "./stage.ts";

const ours = Object.entries(process.env).filter(([name]) => name.startsWith("ARCANE_"));
const env = process.argv.includes("--real")
  ? Object.fromEntries(ours as [string, string][])
  : { ARCANE_MCP_DEMO: "true" };
console.log(`The dashboard is at ${(await stage({ env, page })).url}`);

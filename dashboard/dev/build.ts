// Writes the page that the binary embeds.

import { writeFile } from "node:fs/promises";
import { page } from "./bundle.ts";

await writeFile(new URL("../../src/mcp/page.html", import.meta.url), await page());

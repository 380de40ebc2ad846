#!/usr/bin/env bash
# Packs the binary as an .mcpb bundle for this machine's platform. Needs Node.
# shellcheck source=packaging/common.sh
source "$(dirname "$0")/common.sh"

node - "$root/packaging/manifest.json" "$binary" "$version" "$staging" <<'JS'
const fs = require("node:fs");
const [template, binary, version, folder] = process.argv.slice(2);

const manifest = JSON.parse(fs.readFileSync(template, "utf8"));
manifest.version = version;
manifest.compatibility = { platforms: [process.platform] };
if (process.platform === "win32") {
  manifest.server.entry_point += ".exe";
  manifest.server.mcp_config.command += ".exe";
}
fs.writeFileSync(`${folder}/manifest.json`, JSON.stringify(manifest, null, 2));
fs.cpSync(binary, `${folder}/${manifest.server.entry_point}`);
JS
cp "$root/LICENSE" "$staging"

# Packing validates the manifest first.
npx --yes @anthropic-ai/mcpb@2.1.2 pack "$staging" "$output"

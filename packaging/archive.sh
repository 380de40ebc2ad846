#!/usr/bin/env bash
# Packs the binary with its shell completions, as a .tar.gz or, with 7-Zip, a .zip.
# shellcheck source=packaging/common.sh
source "$(dirname "$0")/common.sh"

folder=$staging/arcane-mcp-$version
mkdir -p "$folder/completions"
cp "$binary" "$root/LICENSE" "$root/CHANGELOG.md" "$folder"

"$binary" completions bash >"$folder/completions/arcane-mcp.bash"
"$binary" completions elvish >"$folder/completions/arcane-mcp.elv"
"$binary" completions fish >"$folder/completions/arcane-mcp.fish"
"$binary" completions powershell >"$folder/completions/arcane-mcp.ps1"
"$binary" completions zsh >"$folder/completions/_arcane-mcp"

rm -f "$output"
case $output in
*.zip) 7z a -bso0 "$output" "$folder" ;;
*) tar -czf "$output" -C "$staging" "$(basename "$folder")" ;;
esac

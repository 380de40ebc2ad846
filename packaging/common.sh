# What the packaging scripts share. Each takes a binary that runs on this machine, and an output path.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

if [[ $# -ne 2 ]]; then
    echo "Usage: $0 BINARY OUTPUT" >&2
    exit 2
fi
binary=$1
output=$2
root=$(dirname "$0")/..

version=$("$binary" --version)
version=${version#arcane-mcp }

mkdir -p "$(dirname "$output")"
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
umask 022

#!/usr/bin/env bash
# Writes the container image's whole file system as a tar file. Run it on Debian or Ubuntu, whose
# C library and CA roots it takes.
# shellcheck source=packaging/common.sh
source "$(dirname "$0")/common.sh"

install -D "$binary" "$staging/usr/local/bin/arcane-mcp"
install -D -m 644 "$root/LICENSE" "$staging/usr/share/doc/arcane-mcp/copyright"

ldd "$binary" | grep -o '/[^ ]*' | while read -r library; do
    install -D "$library" "$staging$library"
done
for file in /etc/ssl/certs/ca-certificates.crt /usr/share/doc/{ca-certificates,libc6,libgcc-s1}/copyright; do
    install -D -m 644 "$file" "$staging$file"
done

chmod 755 "$staging"
tar --create --file "$output" --owner 0 --group 0 --directory "$staging" .

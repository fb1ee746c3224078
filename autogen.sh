#!/bin/sh
# Generates ./configure.
set -eu
for tool in autoconf automake; do
    if ! command -v "$tool" >/dev/null; then
        echo "$0: $tool is missing; on Debian or Ubuntu: apt install autoconf automake pkgconf" >&2
        exit 1
    fi
done
exec autoreconf --install "$(dirname "$0")"

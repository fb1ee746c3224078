#!/bin/sh
# Generates ./configure.
set -eu
exec autoreconf --install "$(dirname "$0")"

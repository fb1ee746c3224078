#!/bin/sh
# Installs what the tests need, builds, and runs them all. The end-to-end ones need root, or sudo.
set -eu
cd "$(dirname "$0")"

scripts/install-packages build test
# ./quickstart.sh may have configured the tree before Check was there.
[ ! -e config.status ] || ./config.status --quiet --recheck >/dev/null
scripts/build check
scripts/build check-e2e

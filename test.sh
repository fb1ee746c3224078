#!/bin/sh
# Installs what the tests need, builds, and runs them all. The end-to-end ones need root, or sudo.
set -eu
cd "$(dirname "$0")"

scripts/install-packages build test
scripts/build check

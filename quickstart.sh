#!/bin/sh
# Installs what the build needs, builds, and runs a first job in a sandbox.
set -eu
cd "$(dirname "$0")"

scripts/install-packages build
echo "Building bin/sandlock-oci"
scripts/build

job() {
    set -- bin/sandlock-oci run -r /usr -r /bin -r /lib -r /lib64 -r . \
        --fs-deny configure.ac -- "$@"
    printf '\n$ %s\n' "$*"
    "$@"
}

printf '\nThe job may read this folder, except for configure.ac.\n'
job head -n 2 LICENSE
echo "Allowed."

status=0
job head -n 2 configure.ac || status=$?
if [ "$status" -ne 1 ]; then
    echo "$0: head should have failed with status 1, but the job ended with $status" >&2
    exit 1
fi
echo "Denied."

"""Where things are."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path.cwd() if Path("config.status").exists() else SOURCE
SHARED = (SOURCE.parent / "shared/data").resolve()
PEERS = Path("/var/cache/sandlock-oci-tests")  # filled by scripts/install-packages

# These exist only inside a test's mount namespace.
STAGE = Path("/srv")
INSTALLED = STAGE / "install"
SANDLOCK = INSTALLED / "bin/sandlock-oci"
SCRATCH = STAGE / "scratch"

# Part of every name that concurrent runs could share, such as a container's.
RUN_TAG = f"e2e{os.getpid()}x"


def probe(name: str) -> Path:
    """The static program made from tests/e2e/probes/NAME.c."""
    return INSTALLED / "probes" / name

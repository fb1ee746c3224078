"""What end-to-end tests and benchmarks stand on. README.md is the guide."""

from .bundle import Bundle, new_id
from .leaks import assert_no_leaks
from .places import INSTALLED, SANDLOCK, SCRATCH, SHARED, SOURCE, probe
from .podman import IMAGE, PODMANS, Podman
from .runtimes import RUNTIMES, STOCK_RUNTIMES, Runtime
from .schema import validate
from .users import ALICE, BOB, ROOT, User, root_only, rootless_only
from .waiting import scaled, wait_until

__all__ = [
    "ALICE",
    "BOB",
    "IMAGE",
    "INSTALLED",
    "PODMANS",
    "ROOT",
    "RUNTIMES",
    "SANDLOCK",
    "SCRATCH",
    "SHARED",
    "SOURCE",
    "STOCK_RUNTIMES",
    "Bundle",
    "Podman",
    "Runtime",
    "User",
    "assert_no_leaks",
    "new_id",
    "probe",
    "root_only",
    "rootless_only",
    "scaled",
    "validate",
    "wait_until",
]

"""The command line of a job that may read the system's programs."""

from .places import SANDLOCK
from .users import Word

PYTHON = "/usr/bin/python3"
SYSTEM_GRANTS = [word for path in ("/usr", "/bin", "/lib", "/lib64", "/etc") for word in ("-r", path)]


def job(*command: Word, flags: tuple[Word, ...] | list[Word] = ()) -> list[str]:
    words = [SANDLOCK, "run", *SYSTEM_GRANTS, "--cwd", "/", *flags, "--", *command]
    return [str(word) for word in words]

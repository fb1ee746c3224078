/*
 * A process of ours enters the container, where /proc/self/exe leads to this program. Whoever could
 * write there would own the host at its next run (CVE-2019-5736).
 */
#pragma once

#include "base/error.h"

/*
 * Returns once this process runs from a file that nothing in a container can change. It may start
 * the program afresh with `whole_argv` to get there, so call it before reading or making anything.
 */
MUST_USE int sealed_exe_ensure(char **whole_argv, struct error *err);

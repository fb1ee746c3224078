/* The gateway and the interceptor read what a hostile job sends, so keep only what that takes. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Beyond moving bytes between the sockets that it has. */
struct confinement_needs {
    const char *name;  /* of the process, for messages */
    string_list files; /* to read */
    const int *calls;  /* ends in -1 */
    bool makes_sockets;
};

/* Drops each capability, and applies Landlock and a seccomp filter. */
MUST_USE int network_confine(struct arena *arena, const struct confinement_needs *needs,
                             struct error *err);

/* Takes the caller's variables out of this process's memory. Returns -1 with errno set. */
MUST_USE int environment_wipe(void);

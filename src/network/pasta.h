/* pasta, which carries a job's packets to sockets on the host. It dies with the calling process. */
#pragma once

#include "network/sandbox.h"
#include "network/settings.h"

struct pasta {
    pid_t pid;       /* 0 if it was not started */
    int output;      /* its messages, and its pid once it is ready */
    int lifeline[2]; /* a pipe whose closing kills it */
};

/* The path of a pasta that only root could have changed, if it can run here; or NULL. */
MUST_USE const char *pasta_program_find(struct arena *arena, struct error *err);
/* As pasta_program_find, if that pasta can also serve these rules. */
MUST_USE const char *pasta_find(struct arena *arena, const struct settings *settings,
                                struct error *err);

/* Returns at once. The process must have one thread, and not yet be in the job's user namespace. */
MUST_USE int pasta_start(struct arena *arena, const struct settings *settings,
                         const struct sandbox *sandbox, struct pasta *pasta, struct error *err);
MUST_USE int pasta_await(struct arena *arena, struct pasta *pasta, struct error *err);
void pasta_stop(struct pasta *pasta);

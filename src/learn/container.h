/*
 * Learning and explaining under an engine. A process beside the container traces it, and holds back
 * the news of its end until it has saved the profile or printed the refusals.
 */
#pragma once

#include "learn/target.h"
#include "policy/engine.h"

struct container_watch {
    bool explains;
    struct learn_target target; /* without a name, nothing is learned */

    /* Set by container_watch_prepare. */
    struct engine_plan *plan;
    const struct bundle *bundle;
    const char *network_record;
};

/* Before the container is created. It does nothing where neither is asked for. */
MUST_USE int container_watch_prepare(struct container_watch *watch, struct runtime *runtime,
                                     struct engine_plan *plan, const struct bundle *bundle,
                                     const char *id, struct error *err);

/* `pid` is the container's process, which has not been started. */
MUST_USE int container_watch_start(struct container_watch *watch, pid_t pid, struct error *err);

/* For a container that could not be created. */
void container_watch_explain_failure(struct container_watch *watch, const struct error *failure);

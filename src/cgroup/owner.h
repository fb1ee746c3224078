/* A container with a cgroup namespace and a writable mount of it may manage its own v2 cgroup. */
#pragma once

#include "format/json_reader.h"

/* The container's user, as the runtime's user namespace knows it; -1 if it is not to have it. */
int64_t owner_choose(struct json_reader *reader, const struct json *config);

/* Gives away the folder, and the files that the kernel says a delegate needs: never the limits. */
MUST_USE int owner_hand_over(struct arena *arena, const char *folder, int64_t owner,
                             struct error *err);

/* A file of ours that the container sees, read-only, in place of one of its own. */
#pragma once

#include "network/sandbox.h"

struct override {
    int content;  /* ours, open for writing */
    int original; /* the container's, open for reading */
};

/* Before the container has entered its root. `root` is as in struct settings. */
MUST_USE int override_mount(struct arena *arena, const struct sandbox *sandbox, const char *root,
                            const char *path, struct override *override, struct error *err);
MUST_USE int override_write(const struct override *override, const char *text, struct error *err);

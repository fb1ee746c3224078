/* A file of ours that the container sees, read-only, in place of one of its own. */
#pragma once

#include "network/sandbox.h"

struct cover {
    int content; /* open for writing */
    int covered; /* open for reading */
};

/* Before the container has entered its root. `root` is as in struct settings. */
MUST_USE int cover_mount(struct arena *arena, const struct sandbox *sandbox, const char *root,
                         const char *path, struct cover *cover, struct error *err);
MUST_USE int cover_write(const struct cover *cover, const char *text, struct error *err);

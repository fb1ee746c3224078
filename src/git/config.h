/* A git config file, as git-config(1) describes it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    GIT_CONFIG_LIMIT = 16 * 1024 * 1024
};

struct git_setting {
    const char *section, *name; /* in lower case */
    const char *subsection;     /* or NULL */
    const char *value;          /* NULL where the name stands alone */
};
typedef VECTOR(struct git_setting) git_settings;

/* Appends to `settings`, up to the first line that git would stop at. Includes are not followed. */
MUST_USE int git_config_parse(struct arena *arena, const struct buffer *text,
                              git_settings *settings, struct error *err);
const char *git_config_format(struct arena *arena, const git_settings *settings);

/* "remote.origin.url" */
const char *git_setting_key(struct arena *arena, const struct git_setting *setting);
/* "remote.origin.url=VALUE" */
const char *git_setting_line(struct arena *arena, const struct git_setting *setting);

/* The path after `prefix` in a file that holds only that, such as .git or commondir; or NULL. */
const char *git_pointer_target(struct buffer *text, const char *prefix);

/* What git's settings can do. */
#pragma once

#include "git/config.h"

enum git_effect {
    GIT_UNKNOWN,  /* to us, and as a rule to git too */
    GIT_HARMLESS, /* it starts no program, and leads git to no other file */
    GIT_COMMAND,  /* its value is a command line that git runs unasked */
    GIT_INDIRECT, /* it can get a command run in another way */
};

enum git_effect git_setting_effect(const struct git_setting *setting);

static inline bool git_setting_is_dangerous(const struct git_setting *setting)
{
    return git_setting_effect(setting) >= GIT_COMMAND;
}

/* Whether it has this section and name, with or without a subsection. */
bool git_setting_is(const struct git_setting *setting, const char *section, const char *name);

/* The bytes in an object's id, by the settings of a repository's own config file. */
size_t git_id_size(const git_settings *settings);

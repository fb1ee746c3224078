/* What git's settings can do. */
#pragma once

#include "git/config.h"

/* Whether it is known to start no program and to lead git to no other file. */
bool git_setting_is_harmless(const struct git_setting *setting);
/* Whether it is known to do either. A setting that git itself does not read is neither. */
bool git_setting_is_dangerous(const struct git_setting *setting);

/* Whether it has this section and name, with or without a subsection. */
bool git_setting_is(const struct git_setting *setting, const char *section, const char *name);

/* The bytes in an object's id, by the settings of a repository's own config file. */
size_t git_id_size(const git_settings *settings);

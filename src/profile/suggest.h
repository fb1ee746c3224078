/* What to write in place of a section or key that does not exist. */
#pragma once

#include "base/text.h"

string_list profile_sections(struct arena *arena);

const char *profile_suggest_section(struct arena *arena, const char *name);

/* `section` is NULL for a key that stands above all sections. */
const char *profile_suggest_key(struct arena *arena, const char *section, const char *name);

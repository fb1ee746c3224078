/* Guessing what a misspelt name was meant to be. */
#pragma once

#include "base/text.h"

/* The candidate that is fewest edits from `word`, whatever its case. NULL if none is near. */
const char *spelling_nearest(const string_list *candidates, const char *word);

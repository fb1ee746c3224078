/* Adds to an error of the runtime the profile key or flag by which the user can mend it. */
#pragma once

#include "base/error.h"

void job_word_reason(enum error_reason reason, struct error *err);

/* Offers --isolation=landlock if the error is that namespaces cannot be had. */
void job_word_no_namespaces(struct error *err);

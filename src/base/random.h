/* Names that differ from run to run. */
#pragma once

#include "base/text.h"

/* At most 16 hexadecimal digits, or NULL with errno set. Never waits for the kernel's entropy. */
MUST_USE const char *random_digits(struct arena *arena, int count);

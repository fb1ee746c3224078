/* One line of passwd(5). */
#pragma once

#include "account/account.h"

enum {
    PASSWD_SIZE_LIMIT = 64 * 1024
};

/* Takes exactly one whole line of seven fields. The home is as written; the source is not set. */
MUST_USE int passwd_parse(struct arena *arena, const struct buffer *text, struct account *account,
                          struct error *err);

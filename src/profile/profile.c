#include "profile/profile.h"

int origin_blame(const struct origin *origin, struct error *err)
{
    if (!origin->file)
        return error_context(err, "%s", origin->key);
    return error_context(err, "%s:%u:%u: %s", origin->file, origin->line, origin->column,
                         origin->key);
}

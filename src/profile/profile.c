#include "profile/profile.h"

int origin_blame(const struct origin *origin, struct error *err)
{
    if (!origin->file)
        return error_context(err, "%s", origin->key);
    return error_context(err, "%s:%u:%u: %s", origin->file, origin->line, origin->column,
                         origin->key);
}

bool profile_texts_have(const profile_texts *list, const char *value)
{
    VECTOR_FOREACH (item, list)
        if (text_equal(item->value, value))
            return true;
    return false;
}

bool profile_allows_all_but_denied(const struct profile *profile)
{
    const profile_texts *deny = &profile->network.deny;
    return deny->count && deny->items[0].origin.line && !profile->network.allow_list.key;
}

#include "profile/profile.h"

const char *origin_text(struct arena *arena, const struct origin *origin)
{
    if (!origin->file)
        return origin->key;
    return text_format(arena, "%s:%u:%u: %s", origin->file, origin->line, origin->column,
                       origin->key);
}

int origin_blame(const struct origin *origin, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    return origin ? error_context(err, "%s", origin_text(&arena, origin)) : -1;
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

#include "profile/profile.h"

const char *origin_text(struct arena *arena, const struct origin *origin)
{
    if (!origin->file)
        return origin->key;
    return text_format(arena, "%s:%u:%u: %s%s", origin->file, origin->line, origin->column,
                       origin->key,
                       origin->chain ? text_format(arena, " (through %s)", origin->chain) : "");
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

bool profile_home_is_private(const struct profile *profile)
{
    return text_equal(profile->filesystem.home.value ?: "", "private");
}

static size_t position_of(const struct profile *profile, const struct origin *origin)
{
    size_t position = 0;
    while (position < profile->order.count && profile->order.items[position] != origin->file)
        position++;
    return position;
}

bool profile_comes_later(const struct profile *profile, const struct origin *one,
                         const struct origin *other)
{
    return position_of(profile, one) > position_of(profile, other);
}

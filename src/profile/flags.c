#include "profile/flags.h"

#include <strings.h>

#include "profile/values.h"

static const struct profile_key *key_of_flag(size_t index)
{
    PROFILE_KEY_FOREACH (key)
        if (key->flag.name && index-- == 0)
            return key;
    return NULL;
}

size_t profile_flag_count(void)
{
    size_t count = 0;
    PROFILE_KEY_FOREACH (key)
        count += key->flag.name != NULL;
    return count;
}

const struct profile_flag *profile_flag_at(size_t index)
{
    return &key_of_flag(index)->flag;
}

bool profile_flag_adds(size_t index)
{
    const struct profile_key *key = key_of_flag(index);
    return profile_key_is_list(key) || key->type == PROFILE_ENVIRONMENT;
}

/* One flag gives two keys that need each other: --user UID:GID. */
static int apply_pair(struct arena *arena, struct profile *profile, const struct profile_key *key,
                      const char *value, const struct origin *origin, struct error *err)
{
    string_list halves = text_split(arena, value, ':');
    if (halves.count != 2) {
        error_set(err, "expected %s, found \"%s\"", key->flag.argument, value);
        return origin_blame(origin, err);
    }
    if (profile_store(arena, profile, key, halves.items[0], origin, err) < 0)
        return -1;
    return profile_store(arena, profile, profile_key_find(key->needs), halves.items[1], origin,
                         err);
}

static int apply_numbers(struct arena *arena, struct profile *profile,
                         const struct profile_key *key, const char *value,
                         const struct origin *origin, struct error *err)
{
    struct profile_numbers *numbers = profile_field(profile, key);
    if (key->empty_means_all && strcasecmp(value, "all") == 0) {
        *numbers = (struct profile_numbers){.origin = *origin};
        return 0;
    }

    bool had_all = key->empty_means_all && numbers->origin.key && numbers->values.count == 0;
    string_list items = text_split(arena, value, ',');
    VECTOR_FOREACH (item, &items)
        if (profile_store(arena, profile, key, *item + strspn(*item, " "), origin, err) < 0)
            return -1;
    /* A flag adds to a list, and adding to all leaves all. */
    if (had_all)
        numbers->values.count = 0;
    return 0;
}

static int apply(struct arena *arena, struct profile *profile, const struct profile_key *key,
                 const char *value, struct error *err)
{
    struct origin origin = {.key = text_format(arena, "--%s", key->flag.name)};
    if (key->needs)
        return apply_pair(arena, profile, key, value, &origin, err);
    if (key->type == PROFILE_ENVIRONMENT && !strchr(value, '='))
        key = profile_key_find("program.pass_env");
    if (key->type == PROFILE_NUMBERS)
        return apply_numbers(arena, profile, key, value, &origin, err);
    return profile_store(arena, profile, key, value ?: "true", &origin, err);
}

int profile_apply_flag(struct arena *arena, struct profile *profile, size_t index,
                       const char *value, struct error *err)
{
    if (apply(arena, profile, key_of_flag(index), value, err) == 0)
        return 0;
    err->kind = ERROR_USAGE;
    return -1;
}

#include "profile/flags.h"

#include <strings.h>

#include "profile/values.h"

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
    if (key->needs && !profile_key_find(key->needs)->flag.name)
        return apply_pair(arena, profile, key, value, &origin, err);
    if (key->type == PROFILE_ENVIRONMENT && !strchr(value, '='))
        key = profile_key_find("program.pass_env");
    if (key->type == PROFILE_NUMBERS)
        return apply_numbers(arena, profile, key, value, &origin, err);
    return profile_store(arena, profile, key, value ?: "true", &origin, err);
}

int profile_apply_flag(struct arena *arena, struct profile *profile, const struct profile_key *key,
                       const char *value, struct error *err)
{
    if (apply(arena, profile, key, value, err) == 0)
        return 0;
    err->kind = ERROR_USAGE;
    return -1;
}

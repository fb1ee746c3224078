#include "cli/grant_flags.h"

#include <stdio.h>

#include "profile/flags.h"

struct given_grant {
    bool on;            /* a switch was given */
    const char *value;  /* of a key that has one; of a switch, as in --switch=false */
    string_list values; /* for a list */
};

struct grant_flags grant_flags_new(struct arena *arena, const struct flag *own)
{
    VECTOR(struct flag) table = {0};
    for (; own->name; own++)
        VECTOR_PUSH(arena, &table, *own);

    struct given_grant *given = arena_alloc(arena, profile_key_count, sizeof(*given));
    PROFILE_KEY_FOREACH (key) {
        struct given_grant *target = &given[key - profile_keys];
        const struct profile_flag *grant = &key->flag;
        bool adds = profile_key_is_list(key) || key->type == PROFILE_ENVIRONMENT ||
                    key->type == PROFILE_SOURCES;
        if (grant->name)
            VECTOR_PUSH(arena, &table,
                        (struct flag){grant->name, grant->letter, grant->argument, grant->help,
                                      .on = grant->argument ? NULL : &target->on,
                                      .value = adds ? NULL : &target->value,
                                      .values = adds ? &target->values : NULL});
    }
    return (struct grant_flags){table.items, given};
}

struct profile *grant_flags_load(const struct grant_flags *flags,
                                 const struct policy_context *context, const string_list *profiles,
                                 struct error *err)
{
    struct arena *arena = context->runtime->arena;
    struct profile *profile = policy_load(context, profiles, PROFILE_CHOSEN, err);
    if (!profile || policy_check_start(context, profile, err) < 0)
        return NULL;
    PROFILE_KEY_FOREACH (key) {
        const struct given_grant *given = &flags->given[key - profile_keys];
        if ((given->on || given->value) &&
            profile_apply_flag(arena, profile, key, given->value, err) < 0)
            return NULL;
        VECTOR_FOREACH (value, &given->values)
            if (profile_apply_flag(arena, profile, key, *value, err) < 0)
                return NULL;
    }
    return profile;
}

void print_account(struct arena *arena, const struct account *account)
{
    printf("account: %s, home %s, from %s\n", text_printable(arena, account->name),
           text_printable(arena, account->home), account_source_name(account->source));
}

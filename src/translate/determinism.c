/* The keys of [determinism] for which the init traces the program. */
#include "profile/instant.h"
#include "translate/translation.h"

#define ONLY_ONE "another of the container's profiles has a different one; remove either"

static int add_profile(struct translation *t, const struct profile *policy)
{
    struct determinism *determinism = &t->confinement.determinism;
    const struct profile_number *seed = &policy->determinism.random_seed;
    const struct profile_text *start = &policy->determinism.time_start;
    int64_t instant = 0;
    if (start->value && instant_parse(start->value, &instant, t->err) < 0)
        return origin_blame(&start->origin, t->err);
    if (start->value && determinism->sets_clock && determinism->time_start != instant)
        return translation_refuse(t, &start->origin, ONLY_ONE);
    if (seed->origin.key && determinism->seeds_randomness &&
        determinism->random_seed != seed->value)
        return translation_refuse(t, &seed->origin, ONLY_ONE);

    if (start->value) {
        determinism->sets_clock = true;
        determinism->time_start = instant;
    }
    if (seed->origin.key) {
        determinism->seeds_randomness = true;
        determinism->random_seed = seed->value;
    }
    const struct profile_switch *sorts = &policy->determinism.deterministic_dirs;
    determinism->sorts_folders |= sorts->value;
    if (!start->value && !seed->origin.key && !sorts->value)
        return 0;

    const struct origin *origin = start->value   ? &start->origin
                                  : sorts->value ? &sorts->origin
                                                 : &seed->origin;
    t->result->is_traced = true;
    return t->request->explains ? translation_refuse(t, origin, EXPLAIN_WHILE_TRACED)
                                : translation_need_init(t, origin);
}

int translate_determinism(struct translation *t)
{
    VECTOR_FOREACH (policy, &t->policies)
        if (add_profile(t, *policy) < 0)
            return -1;
    return 0;
}

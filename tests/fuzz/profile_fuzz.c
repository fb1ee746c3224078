/* A profile that is written out again, and after a NUL another that is merged into its text. */
#include "fuzz.h"
#include "profile/keys.h"
#include "profile/merge.h"

static const char home[] = "/home/a$b";

static void check_merge(const char *text, const struct profile *before, struct profile *added)
{
    added->program.env = added->credentials.from = added->credentials.auth = (profile_texts){0};
    const char *merged = profile_merge(arena, "input", text, added, home, err);
    struct profile after;
    REQUIRE(merged && read_profile(merged, home, &after));
    PROFILE_KEY_FOREACH (key) {
        const char *old = describe_values(before, key->name);
        const char *new = describe_values(added, key->name);
        const char *kept = profile_key_is_list(key) || !*new ? old : "";
        REQUIRE(
            text_equal(describe_values(&after, key->name), text_format(arena, "%s%s", kept, new)));
    }
}

void fuzz(char *input, size_t length)
{
    struct profile profile;
    struct profile added;
    if (!read_profile(input, home, &profile))
        return;
    require_round_trip(&profile, home);

    size_t split = strlen(input);
    if (read_profile(split < length ? input + split + 1 : input, home, &added))
        check_merge(input, &profile, &added);
}

/* A path of a profile, and after a NUL the home that ${HOME} stands for. */
#include "base/path.h"
#include "fuzz.h"
#include "profile/expand.h"
#include "profile/values.h"

/* The grammar once more, one byte at a time. NULL for what it does not have. */
static const char *model(const char *path, const char *home)
{
    struct buffer expanded = {0};
    if (*path == '~')
        return NULL;
    while (*path) {
        if (text_after(path, "${HOME}")) {
            buffer_add_text(arena, &expanded, home);
            path += strlen("${HOME}");
            continue;
        }
        if (*path == '$' && *++path != '$')
            return NULL;
        buffer_add(arena, &expanded, path++, 1);
    }
    return expanded.data;
}

void fuzz(char *input, size_t length)
{
    size_t split = strlen(input);
    const char *home = split < length ? path_join(arena, "/", input + split + 1) : "/home/a$b";
    const struct origin origin = {"input", 1, 1, .key = "program.cwd"};
    struct profile profile = {0};
    if (!accepted(
            profile_store(arena, &profile, profile_key_find(origin.key), input, &origin, err)))
        return;

    const char *expected = model(input, home);
    if (!accepted(profile_expand(arena, &profile, home, err))) {
        REQUIRE(!expected || profile_check_path(expected, err) < 0);
        return;
    }
    REQUIRE(expected && text_equal(profile.program.cwd.value, expected));
    require_round_trip(&profile, home);
}

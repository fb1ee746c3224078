/* A git config or index, as a job that may commit can leave them. */
#include "fuzz.h"
#include "git/index.h"
#include "git/settings.h"

/* The input serves as its own shared index. */
static int give(const void *input, struct arena *memory, const char *name, size_t limit,
                struct buffer *content, struct error *error)
{
    (void)memory, (void)name, (void)limit, (void)error;
    *content = *(const struct buffer *)input;
    return 0;
}

void fuzz(char *input, size_t length)
{
    struct buffer text = {memcpy(arena_alloc(arena, length, 1), input, length), length, length};
    struct error problem = {0};
    struct git_index paths = {.in_detail = true};
    if (git_index_read(arena, "/.git", 20, give, &text, &paths, &problem) == 0)
        VECTOR_FOREACH (path, &paths.gitlinks)
            REQUIRE(!strstr(text_format(arena, "/%s/", *path), "/../"));

    /* What is left of a disarmed config must be harmless when it is read again. */
    git_settings settings = {0}, harmless = {0}, again = {0};
    if (git_config_parse(arena, &text, &settings, &problem) < 0)
        REQUIRE(*problem.message);
    VECTOR_FOREACH (setting, &settings)
        if (git_setting_effect(setting) == GIT_HARMLESS)
            VECTOR_PUSH(arena, &harmless, *setting);
    struct buffer written = {0};
    buffer_add_text(arena, &written, git_config_format(arena, &harmless));
    REQUIRE(git_config_parse(arena, &written, &again, &problem) == 0);
    REQUIRE(again.count == harmless.count);
    VECTOR_FOREACH (setting, &again)
        REQUIRE(git_setting_effect(setting) == GIT_HARMLESS);
}

/* What getent answers. */
#include "account/passwd.h"
#include "fuzz.h"

static bool parse(const char *text, size_t length, struct account *account)
{
    struct buffer line = {text_copy(arena, text, length), length, length + 1};
    return accepted(passwd_parse(arena, &line, account, err));
}

void fuzz(char *input, size_t length)
{
    struct account read;
    struct account again;
    if (!parse(input, length, &read))
        return;
    REQUIRE(*read.name && *read.shell && strlen(input) == length);

    /* A job's own passwd is written from these fields. */
    const char *line = text_format(arena, "%s:x:%u:%u::%s:%s\n", read.name, read.uid, read.gid,
                                   read.home, read.shell);
    REQUIRE(parse(line, strlen(line), &again));
    REQUIRE(again.uid == read.uid && again.gid == read.gid && text_equal(again.home, read.home));
}

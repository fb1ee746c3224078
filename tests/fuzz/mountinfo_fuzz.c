/* A mount table. Whoever may mount chooses most of its text. */
#include "base/mountinfo.h"
#include "fuzz.h"

static const char *escaped(const char *text)
{
    struct buffer out = {0};
    for (buffer_add_text(arena, &out, ""); *text; text++)
        buffer_add_text(arena, &out,
                        text_format(arena, strchr(" \t\n\\", *text) ? "\\%03o" : "%c", *text));
    return out.data;
}

void fuzz(char *input, size_t length)
{
    mount_table table;
    if (accepted(mountinfo_parse(arena, text_copy(arena, input, length), &table, err)))
        VECTOR_FOREACH (mount, &table)
            REQUIRE(strlen(mount->root) + strlen(mount->point) + strlen(mount->options) +
                        strlen(mount->type) + strlen(mount->super_options) <
                    length);

    const char *name = escaped(input);
    char *line = text_format(arena, "2 1 0:3 %s %s rw - tmpfs %s rw\n", name, name, name);
    REQUIRE(mountinfo_parse(arena, line, &table, err) == 0 && table.count == 1);
    REQUIRE(text_equal(table.items[0].point, input) && text_equal(table.items[0].type, "tmpfs"));
}

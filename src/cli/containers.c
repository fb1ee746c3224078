#include "cli/containers.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

struct container *open_named_container(struct invocation *invocation, const struct flag *flags,
                                       struct error *err)
{
    string_list operands;
    if (arguments_parse(invocation, &(struct syntax){"ID", 1, 1, .flags = flags}, &operands, err) <
        0)
        return NULL;
    return container_open(&invocation->runtime, operands.items[0], err);
}

struct json *load_document(struct arena *arena, const char *path, struct error *err)
{
    static const char name[] = "standard input";
    if (!text_equal(path, "-"))
        return json_load(arena, AT_FDCWD, path, err);
    struct buffer text;
    if (fd_read_all(arena, STDIN_FILENO, name, JSON_SIZE_LIMIT, &text, err) < 0)
        return NULL;
    return json_parse(arena, name, text.data, text.length, err);
}

void print_json(const struct json *document, enum json_layout layout)
{
    AUTO_ARENA struct arena arena = {0};
    printf("%s%s", json_format(&arena, document, layout), layout == JSON_COMPACT ? "\n" : "");
}

int wants_json(const char *format, struct error *err)
{
    return argument_choose("format", format, FORMATS, err);
}

int add_preserved_fds(const char *text, struct create_options *options, struct error *err)
{
    unsigned count = 0;
    if (argument_to_uint("preserve-fds", text, 0, PRESERVED_LIMIT, &count, err) < 0)
        return -1;
    options->preserve_fds += count;
    return 0;
}

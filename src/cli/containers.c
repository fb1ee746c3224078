#include "cli/containers.h"

#include <fcntl.h>
#include <stdio.h>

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
    return text_equal(path, "-") ? json_load_input(arena, "standard input", err)
                                 : json_load(arena, AT_FDCWD, path, err);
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

/* What the commands of the OCI runtime have in common. */
#pragma once

#include "cli/arguments.h"
#include "format/json_text.h"

enum {
    PRESERVED_LIMIT = 65536 /* of --preserve-fds */
};

/* Parses arguments that are `flags`, which may be NULL, and an id. Opens that container. */
MUST_USE struct container *open_named_container(struct invocation *invocation,
                                                const struct flag *flags, struct error *err);

/* The JSON document in the file `path`, or on standard input for "-". */
MUST_USE struct json *load_document(struct arena *arena, const char *path, struct error *err);

void print_json(const struct json *document, enum json_layout layout);

#define FORMATS "table|json"
#define FORMAT_FLAG(format)                                                            \
    {                                                                                  \
        "format", 'f', FORMATS, "how to print it; table by default", .value = (format) \
    }

/* Reads the value of --format. Returns 1 for json and 0 for table. */
MUST_USE int wants_json(const char *format, struct error *err);

/* Reads the value of --preserve-fds, and adds it to the options' count. */
MUST_USE int add_preserved_fds(const char *text, struct create_options *options, struct error *err);

/* Rows of a flag table, for the commands that make a process. */
#define PROCESS_FLAGS(options, preserve_fds)                                                     \
    {"pid-file", 0, "FILE", "write the process's pid here", .value = &(options)->pid_file},      \
        {"console-socket", 0, "PATH", "send the terminal's master to this socket",               \
         .value = &(options)->console_socket},                                                   \
        {"pidfd-socket", 0, "PATH", "send the process's pidfd to this socket",                   \
         .value = &(options)->pidfd_socket},                                                     \
    {                                                                                            \
        "preserve-fds", 0, "N", "pass on N more descriptors, from 3 up", .value = (preserve_fds) \
    }

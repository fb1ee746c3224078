/* sandlock-init: stands in front of a program under a stock runtime, and applies a confinement. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/json_text.h"
#include "base/log.h"
#include "linux/confine.h"
#include "linux/program.h"
#include "linux/seccomp.h"

typedef VECTOR(struct seccomp_filter) filter_list;

static int load_confinement(struct arena *arena, const char *path, struct confinement *confinement,
                            filter_list *filters, struct error *err)
{
    const struct json *document = json_load(arena, AT_FDCWD, path, err);
    if (!document)
        return -1;
    struct json_reader reader = {.arena = arena, .err = err};
    confinement_read(&reader, document, confinement);
    if (reader.failed)
        return error_context(err, "%s", path);

    VECTOR_FOREACH (rules, &confinement->filters) {
        struct seccomp_filter filter;
        if (seccomp_filter_compile(arena, *rules, -1, &filter, err) < 0)
            return error_context(err, "%s", path);
        if (filter.listener_path)
            return error_set(err, "%s: a filter here cannot notify a listener", path);
        VECTOR_PUSH(arena, filters, filter);
    }
    return 0;
}

static string_list list_of(struct arena *arena, char **strings)
{
    string_list list = {0};
    for (; *strings; strings++)
        VECTOR_PUSH(arena, &list, *strings);
    return list;
}

/* Returns only on failure. */
static int run(struct arena *arena, int argc, char **argv, struct error *err)
{
    if (argc < 4 || !text_equal(argv[2], "--"))
        return error_set(err, "usage: sandlock-init CONFINEMENT.json -- COMMAND [ARGUMENT...]");
    struct confinement confinement;
    filter_list filters = {0};
    if (load_confinement(arena, argv[1], &confinement, &filters, err) < 0)
        return -1;

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "set no-new-privs");
    if (confine_under_init(&confinement, 0, err) < 0 ||
        confine_process(arena, &confinement, err) < 0)
        return -1;

    struct oci_process process = {.args = list_of(arena, argv + 3), .env = list_of(arena, environ)};
    const char *program = program_find(arena, &process, err);
    if (!program)
        return -1;
    VECTOR_FOREACH (filter, &filters) {
        int listener = -1;
        if (seccomp_filter_load(filter, &listener, err) < 0)
            return -1;
    }
    return program_execute(program, &process.args, &process.env, err);
}

int main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct error err = {0};
    if (run(&arena, argc, argv, &err) < 0)
        log_error(&err);
    return error_exit_status(&err, true);
}

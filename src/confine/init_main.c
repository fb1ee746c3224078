/* sandlock-init: stands in front of a program under a stock runtime, and applies a confinement. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "confine/confine.h"
#include "confine/init.h"
#include "format/json_text.h"
#include "format/log.h"
#include "linux/landlock.h"
#include "linux/mount_tree.h"
#include "linux/program.h"
#include "linux/seccomp.h"

struct guest {
    struct arena *arena;
    struct confinement confinement;
    VECTOR(struct seccomp_filter) filters;
    struct oci_process process;
};

static int load_confinement(struct guest *guest, const char *path, struct error *err)
{
    struct arena *arena = guest->arena;
    const struct json *document = json_load(arena, AT_FDCWD, path, err);
    if (!document)
        return -1;
    struct json_reader reader = {.arena = arena, .err = err};
    confinement_read(&reader, document, &guest->confinement);
    if (reader.failed)
        return error_context(err, "%s", path);

    VECTOR_FOREACH (rules, &guest->confinement.filters) {
        struct seccomp_filter filter;
        if (seccomp_filter_compile(arena, *rules, -1, &filter, err) < 0)
            return error_context(err, "%s", path);
        if (filter.listener_path)
            return error_set(err, "%s: a filter here cannot notify a listener", path);
        VECTOR_PUSH(arena, &guest->filters, filter);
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

static int confine_and_execute(struct guest *guest, struct error *err)
{
    if ((guest->confinement.init && landlock_scope_signals(err) < 0) ||
        confine_process(guest->arena, &guest->confinement, err) < 0)
        return -1;
    const char *program = program_find(guest->arena, &guest->process, err);
    if (!program)
        return -1;
    VECTOR_FOREACH (filter, &guest->filters) {
        int listener = -1;
        if (seccomp_filter_load(filter, &listener, err) < 0)
            return -1;
    }
    return program_execute(program, &guest->process.args, &guest->process.env, err);
}

static int report(const struct error *err)
{
    log_error(err);
    return error_exit_status(err, true);
}

static int start_program(void *guest)
{
    struct error err = {0};
    return confine_and_execute(guest, &err) < 0 ? report(&err) : 0;
}

/* Returns only on failure. */
static int run(struct arena *arena, int argc, char **argv, struct error *err)
{
    if (argc < 4 || !text_equal(argv[2], "--"))
        return error_set(err, "usage: sandlock-init CONFINEMENT.json -- COMMAND [ARGUMENT...]");
    struct guest guest = {
        .arena = arena,
        .process = {.args = list_of(arena, argv + 3), .env = list_of(arena, environ)},
    };
    if (load_confinement(&guest, argv[1], err) < 0)
        return -1;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "set no-new-privs");
    if (!guest.confinement.init)
        return confine_and_execute(&guest, err);
    return init_become(&guest.confinement, 0, (struct program_start){start_program, &guest}, err);
}

/* As a createContainer hook: in the container's mount namespace, before its root is entered. */
static int forbid_setuid(const char *root, struct error *err)
{
    AUTO_CLOSE int tree = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (tree < 0 ||
        mount_tree_change(tree, (struct mount_attributes){.set = MOUNT_ATTR_NOSUID}, true) < 0)
        return error_errno(err, "make the mounts of %s nosuid", root);
    return 0;
}

int main(int argc, char **argv)
{
    static struct arena arena; /* freed by exiting */
    init_move_arguments(&arena, argv);
    struct error err = {0};
    int result = argc == 3 && text_equal(argv[1], "--nosuid") ? forbid_setuid(argv[2], &err)
                                                              : run(&arena, argc, argv, &err);
    return result < 0 ? report(&err) : 0;
}

/* sandlock-init: stands in front of a program under a stock runtime, and applies a confinement. */
#include <fcntl.h>

#include "confine/init.h"
#include "confine/steps.h"
#include "format/json_text.h"
#include "format/log.h"
#include "job/wording.h"
#include "linux/mount_tree.h"

static int load_confinement(struct confine_plan *plan, const char *path, struct error *err)
{
    struct arena *arena = plan->arena;
    const struct json *document = json_load(arena, AT_FDCWD, path, err);
    if (!document)
        return -1;
    struct json_reader reader = {.arena = arena, .err = err};
    confinement_read(&reader, document, &plan->config->confinement);
    if (reader.failed)
        return error_context(err, "%s", path);

    VECTOR_FOREACH (rules, &plan->config->confinement.filters) {
        const struct seccomp_filter *filter = confine_add_filter(plan, *rules, -1, err);
        if (!filter)
            return error_context(err, "%s", path);
        if (filter->listener_path)
            return error_set(err, "%s: a filter here cannot notify a listener", path);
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
    struct oci_config config = {.process = {.args = list_of(arena, argv + 3),
                                            .env = list_of(arena, environ),
                                            .no_new_privileges = true}};
    struct confine_plan plan = {
        .arena = arena,
        .config = &config,
        .channel = -1,
        .start_fifo = -1,
    };
    if (load_confinement(&plan, argv[1], err) < 0)
        return -1;
    plan.options = IN_OTHER_CONTAINER | (config.confinement.init ? WITH_INIT : 0);
    confine_and_execute(&plan);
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
    error_wording = job_word_reason;
    struct error err = {0};
    int result = argc == 3 && text_equal(argv[1], "--nosuid") ? forbid_setuid(argv[2], &err)
                                                              : run(&arena, argc, argv, &err);
    if (result == 0)
        return 0;
    log_error(&err);
    return error_exit_status(&err, true);
}

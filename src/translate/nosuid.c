/*
 * Behind the hook, podman's `exec` does not get no-new-privs, so every mount is made nosuid. A
 * config can say that neither of the root nor of what is mounted below a volume: sandlock-init
 * sets it there, as a createContainer hook.
 */
#include <sys/mount.h>

#include "translate/translation.h"

#define HOOK_NAME "sandlock-init"
#define HOOK_STAGE "createContainer"

static bool exec_may_gain_privileges(const struct translation *t)
{
    const struct json *given = json_get(json_get(t->request->base, "process"), "noNewPrivileges");
    return !(given && given->type == JSON_BOOL && text_equal(given->text, "true"));
}

/* A stock runtime's remount of a read-only root would clear nosuid, so such a root is rebuilt. */
int translate_nosuid_root(struct translation *t)
{
    struct place *root = view_find(t->view, "/");
    return exec_may_gain_privileges(t) && !root->is.writable ? layout_unfold(t, root, "/") : 0;
}

static bool leaves_nosuid(struct translation *t, const struct json *option)
{
    (void)t;
    return !text_equal(option->text, "suid") && !text_equal(option->text, "rsuid");
}

/* Runtimes remount with just these options, and some do so after the hook. */
static int add_option(struct translation *t, struct json *mount)
{
    JSON_FOREACH (option, json_get(mount, "options"))
        if (mount_propagation_by_name(option->text) & (MS_SHARED | MS_SLAVE))
            return error_set(t->err,
                             "%s is %s, so a later mount could bring the engine's `exec` a setuid "
                             "program; add --security-opt no-new-privileges",
                             json_get(mount, "destination")->text, option->text);
    translation_keep_if(t, mount, "options", leaves_nosuid);
    translation_include(t, mount, "options", "nosuid");
    return 0;
}

static bool is_anothers_hook(struct translation *t, const struct json *hook)
{
    (void)t;
    const struct json *name = json_first(json_get(hook, "args"));
    return !name || !text_equal(name->text, HOOK_NAME);
}

/* A podman may have both our hook and our runtime, and then the root has moved since the hook. */
int remove_earlier_nosuid_hook(struct translation *t)
{
    translation_keep_if(t, json_get(t->config, "hooks"), HOOK_STAGE, is_anothers_hook);
    return 0;
}

int translate_nosuid(struct translation *t)
{
    if (!exec_may_gain_privileges(t))
        return 0;

    JSON_FOREACH (mount, json_get(t->config, "mounts"))
        if (add_option(t, mount) < 0)
            return -1;
    const char *init = translation_find_init(t);
    if (!init)
        return -1;
    string_list args = text_split(t->arena, HOOK_NAME " --nosuid", ' ');
    VECTOR_PUSH(t->arena, &args, json_get(json_get(t->config, "root"), "path")->text);
    json_remove(translation_add_hook(t, HOOK_STAGE, init, &args), "env");
    return 0;
}

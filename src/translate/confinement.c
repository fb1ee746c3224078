/* What OCI has no field for goes to our runtime by annotation, and to others by sandlock-init. */
#include <sys/stat.h>

#include "format/json_text.h"
#include "translate/translation.h"

#define INIT_PROGRAM INIT_FOLDER "/init"
#define INIT_SETTINGS INIT_FOLDER "/confinement.json"

/* Whether anything is left once what needs no init is cleared, so a new restriction counts too. */
static bool has_work_for_init(struct arena *arena, struct confinement confinement)
{
    confinement.exact_mounts = false;
    confinement.ceilings = (struct ceilings){0};
    confinement.fixed_variables.count = 0;
    return confinement_to_json(arena, &confinement)->count > 0;
}

const char *translation_find_init(struct translation *t)
{
    struct resolution init = view_resolve(t->host_view, t->request->init_program);
    if (S_ISREG(init.file.type))
        return init.path;
    error_set(t->err,
              "%s is missing, as in a build with --disable-static; install a static build, or use "
              "sandlock-oci as the runtime",
              t->request->init_program);
    return NULL;
}

static int put_init_in_front(struct translation *t)
{
    const char *init = translation_find_init(t);
    if (!init)
        return -1;
    if (t->base.hooks.stages[HOOK_START_CONTAINER].count)
        return error_set(t->err,
                         "hooks.startContainer: crun and runc would run it in the container "
                         "without the profile; remove it, or use sandlock-oci as the runtime");
    if (view_mount_of(t->view, INIT_FOLDER)->is.kind != PLACE_OWN)
        return error_set(t->err, "sandlock-init is mounted in /dev, which must be a tmpfs of the "
                                 "container's own; do not mount the host's /dev");
    if (view_find(t->view, INIT_FOLDER))
        return error_set(t->err, "this config was converted before; convert its original");

    const char *settings =
        json_format(t->arena, confinement_to_json(t->arena, &t->confinement), JSON_INDENTED);
    view_put(t->view, INIT_PROGRAM,
             (struct content){.kind = PLACE_TREE, .type = S_IFREG, .source = init});
    view_put(t->view, INIT_SETTINGS,
             (struct content){.kind = PLACE_FILE, .type = S_IFREG, .text = settings});

    /* CRIU would drop the Landlock rules in silence, but it refuses to save a ramfs. */
    view_put(t->view, INIT_FOLDER "/no-checkpoint", base_empty_ramfs(t));

    /*
     * The init sets it anyway. Set by crun, it has AppArmor stack crun's own profile on the
     * container's, whose processes then cannot signal each other.
     */
    const struct json *given = json_get(t->request->base, "process");
    if (t->mode.exec_skips_init && json_get(given, "apparmorProfile") &&
        !json_get(given, "noNewPrivileges"))
        json_remove(t->process, "noNewPrivileges");

    string_list init_args = text_split(t->arena, INIT_PROGRAM " " INIT_SETTINGS " --", ' ');
    struct json *command = json_strings(t->arena, &init_args);
    JSON_FOREACH (argument, json_get(t->process, "args"))
        json_append(command, json_copy(t->arena, argument));
    json_set(t->process, "args", command);
    return 0;
}

/* The config may have come through the hook or `convert`, whose rules go on holding. */
static int keep_earlier_confinement(struct translation *t)
{
    struct confinement earlier;
    const struct json *annotations = json_get(t->config, "annotations");
    if (confinement_from_annotations(t->arena, annotations, &earlier, t->err) < 0)
        return -1;
    if (!confinement_add(t->arena, &t->confinement, &earlier))
        return error_set(t->err, "annotations." CONFINEMENT_ANNOTATION ": cpus: the profile has "
                                 "none of these cores; remove one of the two");
    return 0;
}

int translate_confinement(struct translation *t)
{
    if (keep_earlier_confinement(t) < 0)
        return -1;
    struct confinement annotated = t->confinement;
    if (t->mode.needs_init) {
        if (has_work_for_init(t->arena, t->confinement) && put_init_in_front(t) < 0)
            return -1;
        /* Should our runtime run the bundle, these bind its `exec` and `update` too. */
        annotated = (struct confinement){
            .file_rules = t->confinement.file_rules,
            .ceilings = t->confinement.ceilings,
            .fixed_variables = t->confinement.fixed_variables,
        };
    }
    annotated.exact_mounts = true;

    const char *text =
        json_format(t->arena, confinement_to_json(t->arena, &annotated), JSON_COMPACT);
    json_set(json_get(t->config, "annotations"), CONFINEMENT_ANNOTATION,
             json_string(t->arena, text));
    return 0;
}

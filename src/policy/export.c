#include "policy/export.h"

#include <fcntl.h>

#include "base/tree.h"
#include "format/json_text.h"
#include "oci/confinement.h"
#include "protect/placeholders.h"

int export_files(struct arena *arena, const char *folder, const struct translated *plan,
                 struct error *err)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return error_errno(err, "open %s", folder);
    if (tree_remove(dir, BUNDLE_FILES, err) < 0 || bundle_files_create(dir, &plan->files, err) < 0)
        return error_context(err, "write the bundle in %s", folder);

    /* A stock runtime's placeholders are never removed, so none is recorded or locked. */
    return placeholders_hold(arena, NULL, &plan->placeholders, NULL, err);
}

const char *export_config(struct arena *arena, const struct translated *plan, struct error *err)
{
    if (json_check_utf8(arena, plan->config, err) < 0) {
        error_advise(err, "rename it, or use `run -p`");
        return NULL;
    }
    return json_format(arena, plan->config, JSON_INDENTED);
}

/* Checked by name, as the user may have saved our config.json beside a folder of their own. */
static bool holds_only_our_files(struct arena *arena, int dir)
{
    folder_entries entries;
    struct error err;
    if (folder_list(arena, dir, BUNDLE_FILES, &entries, &err) < 0)
        return err.code == ENOENT;
    VECTOR_FOREACH (entry, &entries)
        if (!is_bundle_file_name(entry->name))
            return false;
    return true;
}

static bool may_replace(struct arena *arena, int dir)
{
    struct error err = {0};
    const struct json *config = json_load(arena, dir, "config.json", &err);
    if (config)
        return json_get(json_get(config, "annotations"), CONFINEMENT_ANNOTATION) &&
               holds_only_our_files(arena, dir);
    return err.code == ENOENT && faccessat(dir, BUNDLE_FILES, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
}

int export_bundle(struct arena *arena, const char *folder, const struct translated *plan,
                  struct error *err)
{
    const char *config = export_config(arena, plan, err);
    if (!config)
        return -1;
    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return error_errno(err, "make the bundle's folder %s", folder);
    AUTO_CLOSE int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return error_errno(err, "open %s", folder);
    if (!may_replace(arena, dir))
        return error_set(err,
                         "%s holds a config.json or " BUNDLE_FILES " that convert did not write; "
                         "choose another folder",
                         folder);

    /* First, so that a conversion that fails half way can be repeated. */
    if (file_replace(dir, "config.json", 0644, config, strlen(config), err) < 0)
        return error_context(err, "write the bundle in %s", folder);
    return export_files(arena, folder, plan, err);
}

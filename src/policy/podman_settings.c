#include "policy/podman_settings.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "format/toml.h"

static const struct toml *member(const struct toml *table, const char *key)
{
    if (table && table->type == TOML_TABLE)
        TOML_FOREACH (item, table)
            if (text_equal(item->key, key))
                return item;
    return NULL;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void add_with_drop_ins(struct arena *arena, string_list *files, const char *top)
{
    const char *file = path_join(arena, top, "containers/containers.conf");
    const char *folder = text_format(arena, "%s.d", file);
    VECTOR_PUSH(arena, files, file);

    folder_entries entries = folder_list_or_empty(arena, AT_FDCWD, folder);
    string_list more = {0};
    VECTOR_FOREACH (entry, &entries)
        if (text_equal(strrchr(entry->name, '.') ?: "", ".conf"))
            VECTOR_PUSH(arena, &more, path_join(arena, folder, entry->name));
    string_list_sort(&more);
    VECTOR_EXTEND(arena, files, &more);
}

/* In podman 5's order, in which a later file's key replaces an earlier one's. */
static string_list podman_files(struct arena *arena, const char *home)
{
    const char *only = variable("CONTAINERS_CONF");
    const char *last = variable("CONTAINERS_CONF_OVERRIDE");
    string_list files = {0};
    VECTOR_PUSH(arena, &files, only ?: "/usr/share/containers/containers.conf");
    if (!only) {
        add_with_drop_ins(arena, &files, "/etc");
        add_with_drop_ins(arena, &files,
                          variable("XDG_CONFIG_HOME") ?: path_join(arena, home, ".config"));
    }
    if (last)
        VECTOR_PUSH(arena, &files, last);
    return files;
}

static void set_hook_folders(struct arena *arena, struct podman_settings *settings,
                             const struct toml *list)
{
    TOML_FOREACH (item, list) {
        const struct toml *append = member(item, "append");
        if (append && append->type == TOML_BOOLEAN)
            settings->appends = text_equal(append->text, "true");
    }
    if (!settings->appends)
        settings->hook_folders = (string_list){0};
    TOML_FOREACH (item, list)
        if (item->type == TOML_STRING)
            VECTOR_PUSH(arena, &settings->hook_folders, item->text);
}

struct podman_settings podman_settings_read(struct arena *arena, const char *home)
{
    struct podman_settings settings = {.runtime = ""};
    /* The default, for every account, though podman(1) gives it to root alone. */
    VECTOR_PUSH(arena, &settings.hook_folders, "/usr/share/containers/oci/hooks.d");
    string_list files = podman_files(arena, home);
    VECTOR_FOREACH (file, &files) {
        struct buffer text;
        struct error unread;
        if (file_read(arena, AT_FDCWD, *file, TOML_SIZE_LIMIT, &text, &unread) < 0)
            continue;
        const struct toml *engine =
            member(toml_parse(arena, *file, text.data, text.length, &unread), "engine");
        const struct toml *folders = member(engine, "hooks_dir");
        const struct toml *runtime = member(engine, "runtime");
        if (runtime)
            settings.runtime = path_name(runtime->text ?: "");
        if (folders)
            set_hook_folders(arena, &settings, folders);
    }
    return settings;
}

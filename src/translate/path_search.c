/* Folders of PATH that the job does not see, so that it would run another program than the host. */
#include <sys/stat.h>

#include "base/path.h"
#include "translate/translation.h"

static string_list path_folders(struct translation *t)
{
    string_list folders = {0};
    JSON_FOREACH (variable, json_get(t->process, "env"))
        if (text_after(variable->text, "PATH="))
            folders = text_split(t->arena, text_after(variable->text, "PATH="), ':');
    VECTOR_FOREACH (folder, &folders)
        *folder = path_absolute(t->arena, json_get(t->process, "cwd")->text, *folder);
    return folders;
}

static bool is_program(const struct view *view, const char *path)
{
    struct resolution at = view_resolve(view, path);
    return S_ISREG(at.file.type) && at.file.is_executable;
}

static bool is_hidden(struct translation *t, const char *path)
{
    return view_resolve(t->view, path).mount->is.kind != PLACE_TREE;
}

/* An installation keeps its libraries beside its bin or shims. */
static const char *folder_to_grant(struct translation *t, const char *program)
{
    const char *folder = path_parent(t->arena, program);
    if (!is_hidden(t, folder))
        folder = path_parent(t->arena, view_resolve(t->full_view, program).path);
    const char *above = path_parent(t->arena, folder);
    bool is_installation =
        text_matches_any(path_name(folder), "bin shims") && !translation_holds_home(t, above) &&
        !text_matches_any(path_name(above), ".local .cargo") &&
        (view_resolve(t->full_view, path_join(t->arena, above, "lib")).file.type ||
         text_equal(path_name(folder), "shims"));
    return is_installation ? above : folder;
}

static void list_hidden(struct translation *t, const string_list *folders)
{
    string_list *hidden = &t->result->hidden_path_folders;
    VECTOR_FOREACH (folder, folders)
        if (S_ISDIR(view_resolve(t->full_view, *folder).file.type) && is_hidden(t, *folder) &&
            !string_list_has(hidden, *folder))
            VECTOR_PUSH(t->arena, hidden, *folder);
}

int translate_path_search(struct translation *t)
{
    const char *name = json_first(json_get(t->process, "args"))->text;
    string_list folders = path_folders(t);
    if (t->request->explains)
        list_hidden(t, &folders);

    const char *on_host = NULL;
    for (size_t i = 0; i < folders.count && !strchr(name, '/'); i++) {
        const char *path = path_join(t->arena, folders.items[i], name);
        if (!is_program(t->view, path)) {
            bool is_denied = view_resolve(t->view, path).mount->is.kind == PLACE_MASK;
            on_host = on_host ?: !is_denied && is_program(t->full_view, path) ? path : NULL;
            continue;
        }
        /* /bin and /usr/bin, say, hold the same programs. */
        if (!on_host || text_equal(view_resolve(t->full_view, on_host).path,
                                   view_resolve(t->full_view, path).path))
            return 0;
        return error_set(t->err,
                         "%s is %s outside the job, which is not granted, so the job would run %s "
                         "instead; grant %s (-r), or name the program by its path",
                         name, on_host, path, folder_to_grant(t, on_host));
    }
    if (on_host)
        t->result->program_folder = folder_to_grant(t, on_host);
    return 0;
}

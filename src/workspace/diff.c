/* The changes as a patch. git writes it, from copies of both versions of each changed file. */
#include <fcntl.h>

#include "base/path.h"
#include "base/random.h"
#include "base/subprocess.h"
#include "base/tree.h"
#include "format/log.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/workspace.h"

#define PATCH "patch"

static bool can_be_in_patch(mode_t type)
{
    return S_ISREG(type) || S_ISLNK(type);
}

/* Not by a hard link, which would set the ctime of the host's file, and look like a change. */
static int copy_version(struct arena *arena, int copies, const char *side, const char *path,
                        int node, mode_t mode)
{
    if (!can_be_in_patch(mode))
        return 0;
    const struct in_root_recipe recipe = {.links = LINKS_REFUSED, .type = S_IFDIR};
    AUTO_CLOSE int folder =
        in_root_make(copies, path_join(arena, side, path_parent(arena, path)), &recipe);
    AUTO_CLOSE int copy = folder < 0 ? -1 : node_copy_content(node, folder, path_name(path));
    return copy < 0 || (S_ISREG(mode) && fchmod(copy, 0600 | (mode & S_IXUSR)) < 0) ? -1 : 0;
}

static int copy_both(const struct workspace *workspace, int files, int copies,
                     const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int host = -1;
    AUTO_CLOSE int job = -1;
    struct stat before, after = {0};
    if (node_find(workspace->lower, change->path, &host, &before) < 0 ||
        (change->after &&
         (files >= 0 ? node_find(files, change->path, &job, &after)
                     : layers_find(workspace, change->source, &job, &after)) < 0) ||
        copy_version(&arena, copies, "/a", change->path, host, before.st_mode) < 0)
        return -1;
    return copy_version(&arena, copies, "/b", change->path, job, after.st_mode);
}

static int copy_all(const struct workspace *workspace, const change_list *changes, int copies,
                    struct error *err)
{
    AUTO_CLOSE int files =
        workspace_has(workspace, MARK_SAVED) ? node_open(workspace->data, SAVED_FILES) : -1;
    if (mkdirat(copies, "a", 0700) < 0 || mkdirat(copies, "b", 0700) < 0)
        return error_errno(err, "make folders in %s", workspace->data_path);
    size_t omitted = 0;
    VECTOR_FOREACH (change, changes) {
        if (change->left || change->passed)
            continue;
        mode_t type = change->after ?: change->before;
        bool is_gits = text_matches_any(change->path, "*/.git */.git/*");
        omitted += !S_ISDIR(type) && (is_gits || !can_be_in_patch(type));
        if (!is_gits && copy_both(workspace, files, copies, change) < 0)
            return error_errno(err, "copy .%.200s", change->path);
    }
    if (omitted)
        log_note(
            "a patch cannot hold %zu of the changes, in .git or to special files; `" PACKAGE_NAME
            " workspace list %s` shows them",
            omitted, workspace->id);
    return 0;
}

/* With no settings and no repository, as both could change the patch or name a command. */
static int run_git(struct arena *arena, const char *folder, const char *arguments,
                   struct buffer *output, struct error *err)
{
    static const char *const environment[] = {"GIT_DIR=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
                                              "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C", NULL};
    const struct subprocess git = {.program = "git",
                                   .args = text_split(arena, arguments, ' ').items,
                                   .env = environment,
                                   .folder = folder,
                                   .arena = arena,
                                   .output = output,
                                   .may_exit_1 = true};
    if (subprocess_run(&git, err) == 0)
        return 0;
    return err->code == ENOENT ? error_advise(err, "install git, which writes the patch") : -1;
}

static int write_patch(const struct workspace *workspace, const change_list *changes,
                       const char *name, bool summary, struct buffer *text, struct error *err)
{
    struct arena *arena = workspace->arena;
    const char *folder = path_join(arena, workspace->data_path, name);
    AUTO_CLOSE int copies =
        mkdirat(workspace->data, name, 0700) < 0 ? -1 : node_open(workspace->data, name);
    struct buffer complaint;
    if (copies < 0)
        return error_errno(err, "make %s", folder);
    if (copy_all(workspace, changes, copies, err) < 0 ||
        run_git(arena, folder,
                "git diff --no-index --no-prefix --no-renames --binary --output=" PATCH " a b",
                &complaint, err) < 0)
        return -1;
    if (complaint.length)
        return error_set(err, "git said: %.500s", complaint.data);
    if (file_read(arena, copies, PATCH, SIZE_MAX, text, err) < 0)
        return -1;
    return summary && text->length ? run_git(arena, folder, "git apply --stat " PATCH, text, err)
                                   : 0;
}

int workspace_diff(struct workspace *workspace, const string_list *paths, bool summary,
                   struct buffer *text, struct error *err)
{
    change_list changes;
    if (workspace_list_changes(workspace, &changes, err) < 0)
        return -1;
    const char *name =
        text_format(workspace->arena, "diff-%s", random_digits(workspace->arena, 8) ?: "");
    int result = changes_choose(workspace, &changes, paths, err) < 0 ||
                         workspace_open_workdir(workspace, err) < 0
                     ? -1
                     : write_patch(workspace, &changes, name, summary, text, err);
    struct error leftover;
    if (tree_remove(workspace->data, name, &leftover) < 0)
        log_warning("%s", leftover.message);
    return result < 0 ? error_context(err, "compare workspace %s", workspace->id) : 0;
}

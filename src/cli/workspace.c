/* `workspace`: copy-on-write changes that were kept. */
#include <limits.h>
#include <stdio.h>

#include "account/account.h"
#include "base/path.h"
#include "cli/arguments.h"
#include "format/log.h"
#include "workspace/workspace.h"

#define ROW "%-8s   %-14s   %-20s   %s\n"

/* One that is removed meanwhile, or is damaged, does not hide the others. */
static int list_all(struct arena *arena, const char *home, struct error *err)
{
    string_list ids;
    if (workspace_ids(arena, home, &ids, err) < 0)
        return -1;
    printf(ROW, "ID", "STATE", "CREATED", "WORKDIR");
    VECTOR_FOREACH (id, &ids) {
        struct error unread = {0};
        struct workspace *workspace = workspace_open(arena, home, *id, &unread);
        if (workspace) {
            printf(ROW, *id, workspace_state(workspace),
                   text_printable(arena, text_format(arena, "%.19sZ", workspace->created)),
                   text_printable(arena, workspace->workdir));
            workspace_close(workspace);
        } else if (unread.code != ENOENT) {
            log_warning("%s", unread.message);
        }
    }
    return 0;
}

static int list_one(struct workspace *workspace, struct error *err)
{
    change_list changes;
    if (workspace_list_changes(workspace, &changes, err) < 0)
        return -1;
    if (workspace_has(workspace, MARK_SAVED))
        log_note("the job's files are in %s/" SAVED_FILES, workspace->data_path);
    workspace_close(workspace); /* a commit must not wait for a pager */
    string_list lines = changes_describe(workspace->arena, &changes, false);
    VECTOR_FOREACH (line, &lines)
        puts(*line);
    return 0;
}

/* The job chose the text, so a terminal gets no control character but tabs and line ends. */
static int diff(struct workspace *workspace, const string_list *paths, bool summary,
                struct error *err)
{
    struct buffer text;
    if (workspace_diff(workspace, paths, summary, &text, err) < 0)
        return -1;
    workspace_close(workspace); /* a commit must not wait for a pager */
    if (!isatty(STDOUT_FILENO)) {
        fwrite(text.data, 1, text.length, stdout);
        return 0;
    }
    for (const char *at = text.data; at < text.data + text.length; at++) {
        AUTO_ARENA struct arena arena = {0};
        size_t length = strcspn(at, "\t\n");
        fputs(text_printable(&arena, text_copy(&arena, at, length)), stdout);
        at += length;
        putchar(*at);
    }
    return 0;
}

/* Either mistake would commit changes that the user did not choose. */
static int check_paths(struct arena *arena, const struct workspace *workspace,
                       const string_list *paths, struct error *err)
{
    char here[PATH_MAX];
    bool in_subfolder = getcwd(here, sizeof(here)) && *(path_below(here, workspace->workdir) ?: "");
    VECTOR_FOREACH (path, paths) {
        if (!**path)
            return error_set(err,
                             "a path is empty; give one, or leave it out to choose all changes");
        if (**path != '/' && in_subfolder)
            return error_set(
                err, "%s could start at this folder or at the workdir; write %s, or run this in %s",
                *path, path_join(arena, here, *path), workspace->workdir);
    }
    return 0;
}

int command_workspace(struct invocation *invocation, struct error *err)
{
    enum {
        LIST,
        DIFF,
        COMMIT,
        DROP
    };
    struct arena *arena = invocation->arena;
    bool force = false, summary = false;
    const struct flag flags[] = {
        {"force", 0, NULL, "commit over the host's changes; drop a half-committed one",
         .on = &force},
        {"stat", 0, NULL, "with diff, count the changed lines of each file", .on = &summary},
        {0},
    };
    string_list words;
    int action = arguments_parse_verb(
        invocation,
        "list [WORKSPACE]|diff WORKSPACE [PATH...]|commit WORKSPACE [PATH...]|drop WORKSPACE",
        flags, &words, err);
    if (action < 0)
        return -1;
    if (force && action != COMMIT && action != DROP)
        return command_reject(invocation, err, "--force is for commit and drop");
    if (summary && action != DIFF)
        return command_reject(invocation, err, "--stat is for diff");

    struct account account;
    if (account_verify(arena, ACCOUNT_FOR_USER, &account, err) < 0)
        return -1;
    if (words.count == 1)
        return list_all(arena, account.home, err);
    struct workspace *workspace = workspace_open(arena, account.home, words.items[1], err);
    const string_list paths = {words.items + 2, words.count - 2, words.count - 2};
    if (!workspace || check_paths(arena, workspace, &paths, err) < 0)
        return -1;
    if (action == LIST)
        return list_one(workspace, err);
    if (action == DIFF)
        return diff(workspace, &paths, summary, err);
    return action == COMMIT ? workspace_commit(workspace, &paths, force, err)
                            : workspace_drop(workspace, force, err);
}

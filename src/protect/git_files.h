/* Finds the files that git would follow or run, in the parts of a checkout that a job can write. */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "translate/translate.h"

/* Of a file that has been disarmed, and which git passes over. */
#define DISARMED_SUFFIX ".disarmed"

enum git_role {
    NO_ROLE,
    ROLE_HOOK,
    ROLE_LINK, /* in a git folder, where git would write through it */
    ROLE_COMMONDIR,
    ROLE_CONFIG,
    ROLE_INDEX,
    ROLE_REBASE_STEPS,
    ROLE_STRATEGY, /* of a rebase or a cherry-pick that is under way */
    ROLE_POINTER,  /* a .git that is no folder */
};

struct git_file {
    enum git_role role;
    const char *path;
    const char *git_folder; /* the nearest that it lies in, or NULL */
    struct stat status;
    bool is_jobs; /* as its times tell, in a search of what has changed */
};
typedef VECTOR(struct git_file) git_file_list;

struct git_tree {
    struct arena *arena;
    const struct git_access *access;
    int root;             /* the host's */
    struct map tops;      /* the descriptors of `access->folders`, which follow a rename of them */
    struct map protected; /* as in `access` */
    struct map checkouts; /* by their git folders */
};

struct git_tree git_tree_open(struct arena *arena, const struct git_access *access, int root);
/* Follows no link. Returns an O_PATH descriptor, or -1 with errno set. */
MUST_USE int git_tree_folder(const struct git_tree *tree, const char *path);

/* These go on past a folder that cannot be listed, and then fail. */
int git_tree_search(const struct git_tree *tree, git_file_list *files, struct error *err);
/* Only the folders of tracked files, and from there on what has changed at or after `since`. */
MUST_USE int git_tree_search_changed(const struct git_tree *tree, int64_t since,
                                     git_file_list *files, struct error *err);
/* Whether git_tree_search_changed would find a changed folder to search. */
bool git_folders_have_changed(const struct git_access *access, int64_t since);

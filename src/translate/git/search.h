/* What the files of this folder share, in the search for all that git reads in a checkout. */
#pragma once

#include "git/config.h"
#include "translate/view/restrictions.h"
#include "translate/view/source_index.h"

struct search {
    struct translation *t;
    restriction_list *restrictions;
    const char *start;       /* the caller's directory, on the host; or NULL */
    struct map written;      /* the sources of the job's writable trees */
    struct map named;        /* the sources that a write grant names */
    struct map above_grants; /* the folders that hold one of `written` or `named` */
    struct map opened;       /* the git folders that a write grant names */
    struct map visited;
    unsigned depth;
    struct source_index index; /* only without namespaces */
};

/* All paths are the host's, without links. */
struct repository {
    const char *top;    /* of its checkout; NULL if it is bare */
    const char *folder; /* $GIT_DIR */
    const char *common; /* the same, unless this is a linked worktree */
    const char *config;
    bool takes_commits;
    git_settings settings;
};

/* Resolves `path` on the host, from the folder `base`. */
struct resolution search_find(const struct search *search, const char *base, const char *path);
mode_t search_type_in(const struct search *search, const char *folder, const char *name);
/* What the account cannot read, its git cannot either, so that counts as empty. */
MUST_USE int search_read(struct search *search, const struct resolution *at, size_t limit,
                         struct buffer *content);
/* The same for git_index_read, with the translation as its context. */
git_file_reader search_read_index_file;

/* Keeps the links on the way to `at` leading there. */
void search_keep_links(struct search *search, const struct resolution *at);
/* These restrict `at`, the last two to reading, unless a write grant names it. */
void search_protect(struct search *search, const struct repository *repository,
                    const struct resolution *at, struct restriction restriction);
void search_protect_folder(struct search *search, const struct repository *repository,
                           const struct resolution *at);
void search_protect_file(struct search *search, const struct repository *repository,
                         const struct resolution *at);

/* Reads the repository's settings, and protects them and the hooks and programs they name. */
MUST_USE int search_add_settings(struct search *search, struct repository *repository);

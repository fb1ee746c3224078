/* The grants that a run needs, and the steps by which grants_learn works them out. */
#pragma once

#include "learn/host_tree.h"
#include "learn/learned.h"
#include "trace/files.h"

struct folding {
    unsigned least;       /* so many entries of one folder become the folder; 0 for never */
    string_list prefixes; /* folders that stand for whatever is read in them; without links */
};

struct needed_grant {
    const char *path;     /* without links */
    const char *spelling; /* through a link that must be made again; NULL for the path itself */
    bool writable, is_folder;
    bool given;   /* by the profile that is added to */
    bool by_name; /* a grant of a folder around it would not do */
};
typedef VECTOR(struct needed_grant *) grant_list;

struct grant_set {
    struct arena *arena;
    struct learned *learned;
    const struct host_tree *tree;
    const struct file_record *record;
    struct map granted;    /* grants by path: the given ones, and once pruned the new ones */
    struct map denied;     /* by the given profile, or as a secret of the project; each with why */
    struct map on_the_way; /* the folders above grants, which a job has even without a grant */
    struct map links;      /* that a job will have */
    struct map temporary;  /* entries of /tmp that the command makes for itself */
    grant_list grants;
    string_list secrets; /* those of the project that a new grant must not open */
};

/* As in a job, the nearest grant decides. */
bool grant_set_covers(const struct grant_set *set, const char *path, bool writable);
void grant_set_mark_way_to(struct grant_set *set, const char *path);
struct needed_grant *grant_set_add(struct grant_set *set, struct needed_grant wanted);
/* Adds a grant of `path`, or of the cache that it lies in. Returns NULL if that is gone by now. */
struct needed_grant *grant_set_add_path(struct grant_set *set, const char *path, bool writable);

/* Adds a grant for each use that needs one, or a finding where it may not be granted. */
void grant_set_add_uses(struct grant_set *set);

/* Drops the grants that another covers, and sorts each folder before what is in it. */
void grant_set_prune(struct grant_set *set);

void grant_set_fold(struct grant_set *set, const struct folding *folding);

/* Respells or adds grants so that a job has the links that the command followed. */
void grant_set_keep_links(struct grant_set *set);
void grant_set_mark_links(struct grant_set *set, const struct resolution *at);

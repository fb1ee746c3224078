/*
 * The account's workspaces, in HOME/.local/state/sandlock-oci, which no job sees:
 *
 *   storage/HASH               a link to each store that `fs_storage` has named
 *   workspaces/ID/             locked by whoever works on it
 *   workspaces/ID/record.json  with the version of this layout; without it, the rest is litter
 *   workspaces/ID/MARK         each of the marks below, once it holds
 *   workspaces/ID/data/        a link under `fs_storage`: the overlay's layers, and then files/
 */
#pragma once

#include "runtime/runtime.h"
#include "translate/translate.h"

#define MARK_WANTED "wanted"         /* not to be cleared if its launcher is killed */
#define MARK_ROOT_COPIED "root"      /* the overlay's root began with all the workdir's metadata */
#define MARK_SAVED "changes"         /* the list of changes; data/files/ is complete */
#define MARK_COMMITTING "committing" /* the workdir may hold some of them */
#define MARK_CHOSEN "chosen"         /* the paths of that commit, if it is of only some */
#define MARK_UNDONE "undone"         /* dated when a commit was last taken back */

/* In data/. */
#define UPPER_LAYER "upper"
#define OVERLAY_SCRATCH "work"
#define SAVED_FILES "files" /* the job's version of each changed path */

struct workspace {
    struct arena *arena;
    const char *id, *path, *data_path;
    /* Descriptors, or -1. They stay open for the rest of the command. */
    int store, folder, data;
    int lower, upper, merged; /* the host's folder, the job's changes, and the overlay of both */

    const char *workdir; /* on the host, without links */
    uint64_t inode;      /* of that folder */
    const char *created;
    const char *boot;   /* of the machine, in which its job ran; NULL if that is not known */
    int64_t started;    /* in ns; a later ctime in the workdir is the host's change */
    int64_t prepared;   /* what changed in the upper layer after this, the job changed */
    int64_t booted;     /* the time of the boot, by the clock as it was set at the start; or 0 */
    bool whole_seconds; /* the workdir's file system keeps no finer times */
    bool in_memory;     /* the upper layer is a tmpfs, which goes with the launcher */
    string_list placeholders;  /* folders that we made in the overlay, to mount on */
    string_list over_deleted;  /* placeholders where `base` has deleted a file of the host's */
    string_list git_indexes;   /* what each that the job could write held at the start */
    struct workspace *base;    /* the kept one whose changes this one has taken over, or NULL */
    struct removals *removals; /* NULL but in the job's own launcher */
};

/* A new, locked workspace without a record. Clears what killed launchers left and nobody wants. */
MUST_USE struct workspace *workspace_create(struct arena *arena, const char *home,
                                            const struct workdir *workdir, struct error *err);
MUST_USE int workspace_record(const struct workspace *workspace, struct error *err);

/* Sorted. */
MUST_USE int workspace_ids(struct arena *arena, const char *home, string_list *ids,
                           struct error *err);
/* Reads its record. Where there is no such workspace, the error's code is ENOENT. */
MUST_USE struct workspace *workspace_open(struct arena *arena, const char *home, const char *id,
                                          struct error *err);
void workspace_close(struct workspace *workspace);
/* Fails if it is in use. */
MUST_USE int workspace_lock(const struct workspace *workspace, struct error *err);
/* The same, but only to read it: others may too, and whoever wants the lock waits. */
MUST_USE int workspace_lock_shared(const struct workspace *workspace, struct error *err);
MUST_USE int workspace_open_data(struct workspace *workspace, struct error *err);
/* Opens `lower`, unless another folder has taken the workdir's place. */
MUST_USE int workspace_open_workdir(struct workspace *workspace, struct error *err);

bool workspace_has(const struct workspace *workspace, const char *mark);
MUST_USE int workspace_mark(const struct workspace *workspace, const char *mark, struct error *err);
void workspace_unmark(const struct workspace *workspace, const char *mark);
/* Dates the mark before any later change of a file. Its time is 0 where it is absent. */
MUST_USE int workspace_mark_now(const struct workspace *workspace, const char *mark,
                                struct error *err);
int64_t workspace_mark_time(const struct workspace *workspace, const char *mark);
bool workspace_is_after_start(const struct workspace *workspace, struct timespec time);
/* Returns once any file that changes gets a later time than this, in nanoseconds. */
void workspace_await_time(int64_t time);

/* Fails if another workspace is half committed to a part of the same workdir. */
MUST_USE int workspace_check_others(const struct workspace *workspace, struct error *err);

/* "running", "interrupted", "kept" or "half-committed". */
const char *workspace_state(const struct workspace *workspace);

MUST_USE int workspace_remove(struct workspace *workspace, struct error *err);

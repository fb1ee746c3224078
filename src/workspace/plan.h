/* What a commit has to do for each saved change, given what the workdir holds now. */
#pragma once

#include "workspace/changes.h"
#include "workspace/store.h"

enum action {
    ACTION_NONE,
    ACTION_SET_TIMES,    /* of a folder that stays */
    ACTION_SET_METADATA, /* of a folder or a file that stays */
    ACTION_ADD,
    ACTION_REMOVE, /* this and the next are for anything but a folder */
    ACTION_REPLACE,
    ACTION_REMOVE_FOLDER,
    ACTION_REPLACE_FOLDER,
};

struct step {
    const struct change *change;
    enum action action;
    const char *found; /* the stamp of what the host has there */
    /* Its name in the staging folder: first of the job's version, and then of the host's. */
    const char *staged;
    /* The outermost folder that is added with it, or NULL. One rename brings in the whole. */
    const struct step *new_folder;
    const char *placed; /* the stamp of the job's version, once it is staged */
};

struct plan {
    const struct workspace *workspace;
    int files;  /* the saved ones */
    bool force; /* the job's version wins a conflict */
    bool begun; /* an earlier commit stopped half way, so a path may be in either state */
    VECTOR(struct step) steps; /* in the order of the changes */
};

/* Fills in the steps, or names the conflicts. Changes nothing. */
MUST_USE int plan_commit(struct plan *plan, const change_list *changes, struct error *err);

/* The name of the staging folder, in the workdir. */
const char *plan_staging_name(const struct workspace *workspace);

/* Whether a file in staging may go: it still has `stamp`, and no process writes or locks it. */
bool plan_may_discard(const struct plan *plan, int folder, const char *name, const char *stamp);

/* Whether the host has left this folder's entries alone, so that the job's times are the last. */
bool plan_keeps_times(const struct change *change, const char *found);

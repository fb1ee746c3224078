/*
 * What was done to files. A use is noted before the call is made, and only if the host's files
 * would allow it: that takes one stop of the task where waiting for the result would take two.
 */
#pragma once

#include "base/map.h"
#include "trace/paths.h"

/* What a call is about to do. These combine. */
enum intent {
    INTENT_LOOK = 0,
    INTENT_READ = 1 << 0, /* for a folder, the same as INTENT_LOOK */
    INTENT_LIST = 1 << 1,
    INTENT_EXECUTE = 1 << 2,
    INTENT_WRITE = 1 << 3,
    INTENT_ALTER = 1 << 4, /* its mode, owner, times or attributes */
    INTENT_EMPTY = 1 << 5,
    INTENT_CREATE = 1 << 6,
    INTENT_ONLY_NEW = 1 << 7,
    INTENT_REMOVE = 1 << 8,
    INTENT_MOVE = 1 << 9, /* away, or something else into its place */
    INTENT_CONNECT = 1 << 10,
    INTENT_NO_FOLLOW = 1 << 11,
};

/* What has happened to one path, which holds no links. */
struct file_use {
    const char *path;
    bool read, changed, connected;
    bool made, removed;
    bool made_if_missing; /* it was there, but the command was ready to make it */
    bool only_new;        /* the command would have failed, or replaced it, had it been there */
    bool emptied;
    bool is_input; /* read, with content from before the run */
};

/* A rename or a hard link, which works only within one mount. */
struct file_move {
    const char *from, *to; /* folders */
};

struct file_record {
    struct arena *arena;
    VECTOR(struct file_use *) uses;
    string_list links; /* that were followed, each before those that it leads to */
    VECTOR(struct file_move) moves;
    string_list scratch; /* what was made in /tmp and /dev/shm */
    struct map by_path, known_links, known_moves;
    struct map answers; /* the results of files_note for calls that change nothing */
};

/*
 * `path` is absolute, as `task` spelled it. Returns where it leads, or NULL if the call would fail
 * or concerns no file of the host's. The caller may free `per_call` right afterwards.
 */
const char *files_note(struct file_record *record, struct arena *per_call, pid_t task,
                       const char *path, enum intent intent);

/* Takes two results of files_note. */
void files_note_move(struct file_record *record, struct arena *per_call, const char *from,
                     const char *to);

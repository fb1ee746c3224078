/*
 * What was done under each protected name, as inotify reports it, which is not by whom. Only the
 * host can take a mount point away, but from then until the next mount either side may have acted.
 */
#pragma once

#include <limits.h>

#include "base/map.h"
#include "base/text.h"

#define WATCH_KEY_SIZE (NAME_MAX + 16) /* of "WATCH/NAME", by which a name is known */

/* Since the name was last known to be covered. Starts as {0}. */
struct history {
    bool uncovered; /* its file was removed, renamed or replaced */
    bool backed_up; /* to NAME~, which an editor does just before it writes the new one */
    bool created;   /* a file was made in its place */
    bool moved_in;  /* or renamed into it, */
    char moved_from[WATCH_KEY_SIZE]; /* from this name, if that was seen */
    bool disturbed;                  /* anything more was done to the name */
    /* Done to other files of that name than the one that was covered. */
    unsigned opens, writes, closed_readers, closed_writers;
    uint64_t covered_opened_at; /* the number of the event of the covered file's last open, or 0 */
};

struct watched_name {
    struct history history;
    int folder_watch, file_watch; /* not above 0 where there is none */
};

struct events {
    struct arena *arena;
    int inotify; /* -1 where none is wanted, or the account has none left */
    int procfs;
    struct map names; /* lists of them, by key */
    bool noticed;     /* some history has changed; the caller resets this */
    bool lost;        /* the queue overflowed; the caller resets this */
    uint64_t count;   /* of the events so far, which numbers them */
    struct written {
        char key[WATCH_KEY_SIZE];
        uint64_t at;
    } writes[64], renamed; /* the last writes to some names, and to the one just renamed */
    uint32_t rename_cookie;
};

/* Unless they are `wanted`, no name can be watched. */
struct events events_new(struct arena *arena, int procfs, bool wanted);
/* Watches the name's creation, removal and renames; `with_use`, opens and writes too. */
bool events_watch_name(struct events *events, struct watched_name *watched, int folder,
                       const char *name, bool with_use);
/* Says which file is covered, or none with -1, so that the host's use of that one is left out. */
void events_watch_file(struct events *events, struct watched_name *watched, int file);
/* Takes all that has happened up to now. Never waits. */
void events_read(struct events *events);

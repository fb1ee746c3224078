/*
 * The state store: a folder for each container, which is also its lock, and in it one record.
 *
 * A record only grows, by whole lines of "KEY JSON", and the last line with a key holds. So readers
 * need no lock, a writer that is killed leaves at most a line without an end, which does not count,
 * and no file is renamed over another, which ext4 would flush to the disk.
 */
#pragma once

#include "runtime/runtime.h"

struct entry {
    struct arena *arena;
    const char *id, *path;
    int folder;
    int record;        /* -1 until we write to it */
    string_list lines; /* as last read */
};

/* The private folder in the store that holds compiled seccomp filters; -1 if it cannot be had. */
int store_open_cache(struct runtime *runtime);

/* Checks the id. Touches nothing of the container's. */
MUST_USE int entry_name(struct runtime *runtime, const char *id, struct entry *entry,
                        struct error *err);

/* Makes the entry, locked. An ephemeral one counts as abandoned once the caller has closed it or
 * died. */
MUST_USE int entry_claim(struct entry *entry, bool ephemeral, struct error *err);

/* These two fail with the code ENOENT if the entry is not there, or no longer. */
MUST_USE int entry_open(struct entry *entry, struct error *err);
MUST_USE int entry_lock(struct entry *entry, struct error *err);

void entry_unlock(struct entry *entry);
bool entry_is_locked_by_another(const struct entry *entry);

bool entry_is_ephemeral(const struct entry *entry);
/* Opens and locks the entry if it is ephemeral and its creator has gone. Never waits. */
bool entry_lock_if_abandoned(struct entry *entry);

MUST_USE int entry_read(struct entry *entry, struct error *err);
/* Sets `*value` to NULL where the record, as last read, lacks the key. */
MUST_USE int entry_get(const struct entry *entry, const char *key, struct json **value,
                       struct error *err);
MUST_USE int entry_put(struct entry *entry, const char *key, const struct json *value,
                       struct error *err);

MUST_USE int entry_remove(struct entry *entry, struct error *err);
void entry_close(struct entry *entry);

/*
 * Mount points in the host's folders. Inside a write grant only a mount can hold a denial, so a
 * denied path that does not exist gets a placeholder for as long as any job needs it.
 */
#pragma once

#include <sys/stat.h>

#include "translate/translate.h"

/* git, tar and build tools pass over a socket. The sticky bit says that it is ours. */
#define PLACEHOLDER_MODE (S_IFSOCK | S_ISVTX)
/* For a file that the host's programs may read or write. It is ours only while it is empty. */
#define EMPTY_PLACEHOLDER_MODE (S_IFREG | S_ISVTX | 0600)

static inline bool is_placeholder(const struct stat *status)
{
    return status->st_mode == PLACEHOLDER_MODE ||
           (status->st_mode == EMPTY_PLACEHOLDER_MODE && status->st_size == 0);
}

/* Removes it, or takes the mark off one that the host has written to. Returns -1 with errno set. */
int placeholder_remove(int folder, const char *name);

/* Open folders, whose locks tell every other job that these placeholders are in use. */
typedef VECTOR(int) placeholder_locks;

/*
 * Makes the placeholders that are missing, and locks those that are not lasting. What is to be
 * removed again is first recorded under `state_root`. Call placeholders_release even after a
 * failure.
 */
MUST_USE int placeholders_hold(struct arena *arena, const char *state_root,
                               const placeholder_list *placeholders, placeholder_locks *locks,
                               struct error *err);

/* Removes each recorded placeholder that nobody holds, those of killed jobs included. */
void placeholders_release(const char *state_root, placeholder_locks *locks);

/* Leaves the locks also with a small process, which releases them once the child `pid` ends. */
MUST_USE int placeholders_hand_over(const char *state_root, placeholder_locks *locks, pid_t pid,
                                    struct error *err);

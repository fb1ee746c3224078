/*
 * Keeps a mount on each of a job's protected paths ("covered") while the host replaces their files.
 * Until the new mount the file is open to the job. If anything may have happened to it in that
 * time, the caller gets a failure and ends the job.
 */
#pragma once

#include <poll.h>

#include "oci/protected_path.h"

struct protector;

/*
 * For a process in the job's mount namespace. `root` is the job's root; `host_root` and `procfs`
 * are the host's. They stay the caller's.
 */
struct protector *protector_new(struct arena *arena, const protected_paths *paths, int root,
                                int host_root, int procfs);
/* What to poll before the next protector_step. */
struct pollfd protector_source(const struct protector *protector);
/* Handles events and restores lost mounts. Sets `*patience` to the next timeout for poll(2). */
MUST_USE int protector_step(struct protector *protector, int *patience, struct error *err);
/* Once the job has ended. Also removes the placeholders that it made. */
MUST_USE int protector_finish(struct protector *protector, struct error *err);

/* Whether a protector needs inotify. An account has few instances, so read grants use none. */
bool protected_paths_need_events(const protected_paths *paths);
/* In place of a protector, for a job that ended before it was watched. Works from any namespace. */
MUST_USE int protected_paths_check(const protected_paths *paths, int root, struct error *err);

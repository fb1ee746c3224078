/* Recognising a process later, when its pid may have been reused. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

typedef VECTOR(pid_t) pid_list;

/* What tells this boot of the machine from every other, or NULL. */
MUST_USE const char *boot_id(struct arena *arena, struct error *err);

/* The boot id and start time of `pid`, which tell it from any reuse of that pid; or NULL. */
MUST_USE const char *pid_start_stamp(struct arena *arena, pid_t pid, struct error *err);

/* Sets `*pidfd`, which the caller owns, to the process with that stamp; -1 if it is gone. */
MUST_USE int pid_find(pid_t pid, const char *start_stamp, int *pidfd, struct error *err);

/* Whether it has ended, or does within `milliseconds`. A zombie has. */
bool pidfd_has_ended(int pidfd, int milliseconds);

/* Collects the process if it is a child that has ended. */
void pidfd_reap(int pidfd);

/* Whether this errno of pidfd_open means that no process has the number. */
bool pid_is_gone(int code);

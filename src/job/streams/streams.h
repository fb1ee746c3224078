/*
 * A descriptor leads to its file through the host's mount. There a job could change the file's
 * mode, times and attributes, for which Landlock has no right. So the job gets a read-only
 * substitute where it may not write the file. No mount allows writing alone, and programs tell a
 * pipe from a file, so an output file is passed as it is and gets its permissions back afterwards.
 */
#pragma once

#include "job/streams/reopen.h"
#include "translate/translate.h"

/* Starts as {0}. */
struct streams {
    stream_list inputs;
    VECTOR(struct output) outputs;
    pid_t reopener; /* or 0 */
};

/* The path of the terminal that a standard stream leads to, or NULL. */
const char *streams_find_terminal(struct arena *arena);

/*
 * Refuses a descriptor that can have no substitute. It comes before the workdir is covered. `plan`
 * is NULL for a further process of a running job, for which no file counts as granted.
 */
MUST_USE int streams_prepare(struct streams *streams, struct arena *arena,
                             const struct translated *plan, unsigned preserved, struct error *err);

/* Puts the substitutes under the caller's numbers, for the job to inherit; and takes them back. */
void streams_substitute(const struct streams *streams);
void streams_restore(struct streams *streams);

/* Once the job has ended: inputs stand where it left them, and outputs have their permissions. */
MUST_USE int streams_finish(struct streams *streams, struct error *err);

/* streams_finish for a job that did not start. It does nothing after streams_finish. */
void streams_abandon(struct streams *streams);
#define AUTO_STREAMS __attribute__((cleanup(streams_abandon)))

/*
 * A descriptor leads to its file through the host's mount. There a job could change the file's
 * mode, times and attributes, for which Landlock has no right. So the job gets a substitute for
 * each descriptor whose file it may not write.
 */
#pragma once

#include "job/streams/substitutes.h"
#include "translate/translate.h"

/*
 * Refuses a descriptor that can have no substitute. It comes before the workdir is covered. `plan`
 * is NULL for a further process of a running job, for which no file counts as granted.
 */
MUST_USE int streams_prepare(struct streams *streams, struct arena *arena,
                             const struct translated *plan, unsigned preserved, struct error *err);

/* Puts the substitutes under the caller's numbers, for the job to inherit; and takes them back. */
void streams_substitute(const struct streams *streams);
void streams_restore(struct streams *streams);

/* Once the job has ended: its output is all written, and inputs stand where it left them. */
MUST_USE int streams_finish(struct streams *streams, struct error *err);

/* The same for a job that did not start. It does nothing after streams_finish. */
void streams_abandon(struct streams *streams);
#define AUTO_STREAMS __attribute__((cleanup(streams_abandon)))

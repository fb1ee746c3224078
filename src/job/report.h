/* --report: how a job ended, as schemas/report.schema.json describes it. */
#pragma once

#include "job/outcome.h"
#include "translate/host.h"

struct report {
    struct arena *arena;
    const char *path; /* absolute, and without links */
    const char *started;
    int64_t started_ms;
};

/* Before the job: settles where the report goes, and fails if it could not be written there. */
MUST_USE int report_begin(struct report *report, struct arena *arena, struct host *host,
                          const char *file, struct error *err);

/* Should the launcher be killed, the report of an earlier job must not pass for this one's. */
MUST_USE int report_remove_earlier(const struct report *report, struct error *err);

/*
 * Replaces whatever the job left at the path, and follows no link on the way. `status` is the job's
 * exit status, or -1 for the failure in `err`. Returns that, or -1 if there is no report.
 */
MUST_USE int report_finish(const struct report *report, const struct job_outcome *outcome,
                           int status, struct error *err);

/*
 * Under --isolation=landlock no pid namespace ends with the job, so a reaper process stands between
 * the launcher and the init. When either has gone, it ends the job's processes and removes its
 * temporary folder. It is in a process group of its own, and has no child but the job's. All
 * signals are blocked.
 */
#pragma once

#include "confine/steps.h"
#include "job/isolation.h"
#include "linux/channel.h"
#include "translate/translate.h"

struct reaper {
    struct isolation isolation;
    struct child process;
    int setup_channel; /* to the process that becomes the init */
};

/*
 * Sets the job up as far as its start. Makes the temporary folder of `job_plan`. A
 * failure leaves nothing behind.
 */
MUST_USE int reaper_create(struct reaper *reaper, struct confine_plan *plan,
                           const struct translated *job_plan, struct error *err);

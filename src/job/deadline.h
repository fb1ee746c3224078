/* --timeout: asks a job to end when its time is up, and then makes it. */
#pragma once

#include "job/relay.h"

enum {
    TIMEOUT_STATUS = 124,
    TIMEOUT_GRACE_MS = 5000, /* between SIGTERM and SIGKILL */
};

struct deadline {
    int64_t due;   /* in milliseconds, on the monotonic clock; 0 for never */
    size_t struck; /* how many signals it has sent */
};

/* 0 seconds is no deadline. */
struct deadline deadline_after(unsigned seconds);

/* Signals the job if that is due. Returns the time until the next call, as poll(2) takes it. */
int deadline_enforce(struct deadline *deadline, struct relay *relay);

/* The milliseconds after which the last signal is overdue; 0 for no deadline. */
int64_t deadline_overdue_after(unsigned seconds);

/* What became of a job. Those who supervise it fill this in, and the report is written from it. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"
#include "network/client.h"

enum job_ending {
    ENDING_SETUP, /* its program never ran */
    ENDING_EXIT,
    ENDING_SIGNAL,
    ENDING_MEMORY,
    ENDING_PROCESSES,
    ENDING_TIMEOUT,
    ENDING_DETERMINISM, /* it did something that could not be made to repeat */
    ENDING_PROTECTION,  /* it may have reached a protected path, or could not be disarmed */
};

/* Starts as {0}, but for `reported`. */
struct job_outcome {
    bool reported; /* someone will read it, so what takes time to gather is wanted too */
    enum job_ending ending;
    int signal;            /* that the program died of, or 0 */
    struct error why;      /* the limit that ended the job; no message if none did */
    struct rusage usage;   /* of the processes that were waited for */
    uint64_t cgroup_peak;  /* in bytes; 0 without a memory cgroup */
    uint64_t watched_peak; /* in bytes; 0 unless the init has measured the memory */
    /* Members of the report; NULL where the job has no such thing. */
    struct network_record network;
    struct json *workspace;
};

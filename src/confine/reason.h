/*
 * Failures that the user mends by changing a limit or an option. The error says only what happened:
 * how those are set is the caller's to know, so it adds the way out.
 */
#pragma once

#include "base/error.h"

enum confine_reason {
    REASON_CORES_UNAVAILABLE,
    REASON_KILLED_FOR_MEMORY, /* by the kernel */
    /* For these, the init has ended the program. */
    REASON_OVER_PROCESSES,
    REASON_OVER_MEMORY,
    REASON_OVER_TIME,
    REASON_CANNOT_COUNT_PROCESSES,
    REASON_CANNOT_MEASURE_MEMORY,
    /* These are about the options of a container. */
    REASON_CONSOLE_SOCKET_MISSING,
    REASON_CONSOLE_SOCKET_UNUSED,
    REASON_CANNOT_SIGNAL_ALL,
    REASON_STILL_ALIVE,
    REASON_STATE_FOLDER_OPEN,
};

/* Completes the message of `err`. */
typedef void reason_wording(enum confine_reason reason, struct error *err);

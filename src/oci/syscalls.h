/* The names of system calls, and the words of linux.seccomp. */
#pragma once

#include "format/json_reader.h"

/* Whether a filter can name it. It may exist only on another architecture. */
bool syscall_is_known(const char *name);

/*
 * The number of a call that is recent enough for libseccomp not to know it, or -1. Such a call has
 * one number on every architecture that we run on.
 */
int syscall_recent_number(const char *name);

/* Whether it came after clone3, so that another runtime's libseccomp may not know it. */
bool syscall_is_recent(const char *name);

/* SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, of Linux 5.19. */
enum {
    SECCOMP_WAIT_KILLABLE = 1 << 5
};

/* With libseccomp's values, and for the flags those of seccomp(2). `features` lists these. */
extern const struct named_value seccomp_actions[];
extern const struct named_value seccomp_operators[];
extern const struct named_value seccomp_architectures[];
extern const struct named_value seccomp_flags[];

/* Scope-bound descriptors, and the few attributes that every module uses. */
#pragma once

#include <errno.h>
#include <unistd.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Closes *fd, if open, and marks it closed. Leaves errno as it was. */
static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

#define AUTO_CLOSE __attribute__((cleanup(close_fd)))

/* Moves a descriptor out of an AUTO_CLOSE variable. */
MUST_USE static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

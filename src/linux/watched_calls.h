/* The seccomp filter that chooses the system calls at which a traced task stops. */
#pragma once

#include "base/error.h"
#include "linux/task.h"

enum {
    WATCHED_CALL_DATA = 0x534c /* tells a stop for our filter from one for any other */
};

/* A call to stop at, if the argument `index` has the bits `only_with` and none of `unless`. */
struct watched_call {
    const char *name;
    unsigned index;
    uint64_t unless, only_with;
    unsigned not_null; /* unless 0, the index of another argument, which must not be null */
};
typedef VECTOR(struct watched_call) watched_calls;

/* For an argument that is an int with this value. */
static inline struct watched_call watched_call_with(const char *name, unsigned index,
                                                    uint64_t value)
{
    return (struct watched_call){name, index, .unless = UINT32_MAX & ~value, .only_with = value};
}

/* Whether the filter that is made of them would stop at this call. */
bool watched_calls_have(const watched_calls *calls, const struct call *call);

/* The calls in `absent` answer ENOSYS. So does each watched one, if there is no tracer. */
MUST_USE int watched_calls_load(const watched_calls *calls, const string_list *absent,
                                struct error *err);

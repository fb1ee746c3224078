/* How much a command used at most, and the limits that leave it room. */
#pragma once

#include "learn/learned.h"
#include "linux/tracer.h"

struct measure {
    uint64_t processes, descriptors;
    uint64_t memory;                /* in bytes */
    uint64_t scratch;               /* the bytes in /tmp, which for a job are memory too */
    uint64_t soft_descriptor_limit; /* that the command started with */
    unsigned samples;
};

void measure_new_task(struct measure *measure, const struct tracer *tracer);
/* Many processes live and die between two samples. */
void measure_ending(struct measure *measure, const struct task *task);
void measure_sample(struct measure *measure, const struct tracer *tracer,
                    const string_list *scratch_files);

/* Sets each limit of a new profile. Of a given one, it raises only those that were exceeded. */
void measure_learn(const struct measure *measure, struct learned *learned, bool is_new);

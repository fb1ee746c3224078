#include "job/learn/measure.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    KIB = 1024,
    MEMORY_STEP = 128 * KIB * KIB,
    PROCESS_STEP = 4,
    DESCRIPTOR_STEP = 256,
    FILES_PER_SAMPLE = 200,
};

void measure_birth(struct measure *measure, const struct tracer *tracer)
{
    uint64_t count = 0;
    VECTOR_FOREACH (task, &tracer->tasks)
        count += (*task)->is_process;
    measure->processes = MAX(measure->processes, count);
}

/* Returns the bytes that the process holds now. */
static uint64_t measure_process(struct measure *measure, const struct task *task)
{
    static const char *const labels[] = {"VmRSS", "VmSwap", "VmHWM", "FDSize", NULL};
    uint64_t values[ARRAY_LENGTH(labels)] = {0};
    task_status(task, labels, values);
    measure->memory = MAX(measure->memory, values[2] * KIB);
    measure->descriptors = MAX(measure->descriptors, values[3]);
    return (values[0] + values[1]) * KIB;
}

void measure_ending(struct measure *measure, const struct task *task)
{
    if (task->is_process)
        measure_process(measure, task);
}

static void sample_scratch(struct measure *measure, const string_list *files)
{
    uint64_t bytes = 0;
    struct stat status;
    VECTOR_FOREACH (file, files)
        if (lstat(*file, &status) == 0)
            bytes += (uint64_t)status.st_blocks * S_BLKSIZE;
    measure->scratch = MAX(measure->scratch, bytes);
}

void measure_sample(struct measure *measure, const struct tracer *tracer,
                    const string_list *scratch_files)
{
    uint64_t bytes = 0;
    VECTOR_FOREACH (task, &tracer->tasks)
        if ((*task)->is_process)
            bytes += measure_process(measure, *task);
    measure->memory = MAX(measure->memory, bytes);

    /* The more files, the more seldom, so that the cost of a sample stays the same. */
    if (measure->samples++ % (1 + scratch_files->count / FILES_PER_SAMPLE) == 0)
        sample_scratch(measure, scratch_files);
}

void measure_learn(const struct measure *measure, struct lesson *lesson, bool is_new)
{
    const struct {
        const char *key;
        const struct profile_number *given;
        uint64_t peak, surely_used, step;
    } limits[] = {
        {"limits.memory", &lesson->given->limits.memory, measure->memory + measure->scratch,
         measure->memory + measure->scratch, MEMORY_STEP},
        {"limits.processes", &lesson->given->limits.processes, measure->processes,
         measure->processes, PROCESS_STEP},
        /* The kernel tells only the size of its table, which starts at 64 and then grows. */
        {"limits.open_files", &lesson->given->limits.open_files, measure->descriptors,
         measure->descriptors > DESCRIPTOR_STEP ? measure->descriptors / 2 : 0, DESCRIPTOR_STEP},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(limits); i++) {
        const struct profile_number *given = limits[i].given;
        uint64_t roomy = roundup(2 * limits[i].peak + 1, limits[i].step);
        if (is_new || (given->origin.key && given->value < limits[i].surely_used))
            lesson_add(lesson, limits[i].key, text_format(lesson->arena, "%" PRIu64, roomy));
    }
}

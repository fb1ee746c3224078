#include "learn/measure.h"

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

void measure_new_task(struct measure *measure, const struct tracer *tracer)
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

/* Twice the peak, rounded up to a multiple of `step`. */
static void add_limit(struct learned *learned, const char *key, uint64_t peak, uint64_t step)
{
    learned_add(learned, key, text_format(learned->arena, "%" PRIu64, roundup(2 * peak + 1, step)));
}

static bool is_exceeded(const struct profile_number *given, uint64_t used)
{
    return given->origin.key && given->value < used;
}

/* /proc tells only FDSize, the size of the descriptor table, which starts at 64 and then grows. */
static void learn_descriptors(const struct measure *measure, struct learned *learned, bool is_new)
{
    const struct profile_number *given = &learned->given->limits.open_files;
    uint64_t surely_used = measure->descriptors > DESCRIPTOR_STEP ? measure->descriptors / 2 : 0;

    /* Go, node and Java raise their soft limit, which any value of the key would forbid. */
    if (surely_used >= measure->soft_descriptor_limit && (is_new || given->origin.key))
        learned_note(learned, "the command raised its limit on open files, so the profile must not "
                              "have limits.open_files");
    else if (is_new || is_exceeded(given, surely_used))
        add_limit(learned, "limits.open_files", measure->descriptors, DESCRIPTOR_STEP);
}

void measure_learn(const struct measure *measure, struct learned *learned, bool is_new)
{
    uint64_t memory = measure->memory + measure->scratch;
    if (is_new || is_exceeded(&learned->given->limits.memory, memory))
        add_limit(learned, "limits.memory", memory, MEMORY_STEP);
    if (is_new || is_exceeded(&learned->given->limits.processes, measure->processes))
        add_limit(learned, "limits.processes", measure->processes, PROCESS_STEP);
    learn_descriptors(measure, learned, is_new);
}

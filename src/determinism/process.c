#include "determinism/process.h"

#include <stdlib.h>
#include <sys/param.h>

#define JOB_RUNNERS "make gmake ninja samu cargo"

/* SplitMix64. Anyone who has the seed can work out the stream, so nothing stronger would help. */
static uint64_t word_at(uint64_t key, uint64_t index)
{
    uint64_t word = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

void stream_take(struct stream *stream, uint8_t *bytes, size_t length)
{
    while (length) {
        uint64_t word = word_at(stream->key, stream->position / sizeof(word));
        size_t used = stream->position % sizeof(word), count = MIN(sizeof(word) - used, length);
        memcpy(bytes, (const uint8_t *)&word + used, count);
        stream->position += count;
        bytes += count;
        length -= count;
    }
}

struct stream stream_derive(const struct stream *parent, uint64_t label)
{
    return (struct stream){.key = word_at(word_at(~parent->key, 0), label)};
}

int process_adopt(const struct tracer *tracer, struct traced_process *root, struct task *task,
                  struct error *err)
{
    uint64_t ids[2];
    task_status(task, (const char *[]){"Tgid", "PPid", NULL}, ids);
    if (!ids[0])
        return error_set(err, "/proc does not show process %d", task->id);
    bool is_thread = ids[0] != (uint64_t)task->id;
    const struct task *maker = tracer_find(tracer, (pid_t)ids[!is_thread]);
    struct traced_process *parent = maker && maker->process ? maker->process : root;
    if (is_thread) {
        task->process = parent;
        return 0;
    }
    task->process = malloc(sizeof(*task->process));
    if (!task->process)
        return error_errno(err, "follow process %d", task->id);
    *task->process = (struct traced_process){
        .id = task->id,
        .vdso = parent->vdso,
        .stream = stream_derive(&parent->stream, parent->stream.children++),
        .job_runner = text_matches_any(parent->program, JOB_RUNNERS) ? parent->id : 0,
    };
    return 0;
}

void process_forget(struct task *task)
{
    struct traced_process *process = task->process;
    if (!process || process->id != task->id)
        return;
    arena_free(&process->arena);
    free(process);
}

int process_blame(const struct task *task, struct error *err)
{
    error_errno(err, "look into process %d", task->id);
    if (err->code == EPERM || err->code == EACCES)
        error_append(err, "its program must be readable, and one that changes its user or is not "
                          "dumpable needs an ordinary job, or sandlock-oci as the runtime");
    return -1;
}

int process_blame_unless_invalid(const struct task *task, struct error *err)
{
    return errno == EFAULT || errno == EBADF ? 0 : process_blame(task, err);
}

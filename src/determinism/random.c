#include "determinism/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/path.h"

enum {
    CHUNK_SIZE = 64 * 1024,
    AT_RANDOM_SIZE = 16,
    UNSEEDED_NAMES = 4,
};

#define UUID_PATTERN "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx\n"

/* A filter cannot tell which file a descriptor is, so each of these stops. */
static const struct reading {
    const char *name;
    unsigned fd;     /* the index of the argument */
    bool has_vector; /* in place of a buffer */
    bool has_offset; /* in the fourth argument */
    bool bypasses;   /* the bytes would not pass through the task's memory */
} readings[] = {
    {.name = "read"},
    {"pread64", .has_offset = true},
    {"readv", .has_vector = true},
    {"preadv", .has_vector = true, .has_offset = true},
    {"preadv2", .has_vector = true, .has_offset = true},
    {"sendfile", .fd = 1, .bypasses = true},
    {"splice", .bypasses = true},
};

enum source {
    SOURCE_OTHER,
    SOURCE_DEVICE,
    SOURCE_UUID,
};

watched_calls random_watched_calls(struct arena *arena)
{
    watched_calls calls = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(readings); i++)
        VECTOR_PUSH(arena, &calls, (struct watched_call){.name = readings[i].name});
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "getrandom"});
    VECTOR_PUSH(arena, &calls, (struct watched_call){"openat", 2, .only_with = O_EXCL});
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "mkdir"});
    VECTOR_PUSH(arena, &calls, (struct watched_call){.name = "mkdirat"});
    return calls;
}

/* NULL for the other calls. */
static const struct reading *reading_of(const struct task *task)
{
    for (size_t i = 0; i < ARRAY_LENGTH(readings); i++)
        if (text_equal(readings[i].name, task->call.name))
            return &readings[i];
    return NULL;
}

static int copy_file(const struct task *task, const struct reading *reading)
{
    return task_copy_descriptor(task, task->process->id, (int)task->call.args[reading->fd]);
}

static enum source source_of(int file)
{
    struct stat status;
    if (file_examine_cached(file, "", &status) < 0)
        return SOURCE_OTHER;
    if (S_ISCHR(status.st_mode) &&
        (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9)))
        return SOURCE_DEVICE;
    if (status.st_mode != (S_IFREG | 0444) || status.st_size)
        return SOURCE_OTHER;
    AUTO_ARENA struct arena arena = {0};
    const char *path = link_read(&arena, AT_FDCWD, path_of_descriptor(&arena, file)) ?: "";
    return text_matches_any(path, "*/sys/kernel/random/uuid") ? SOURCE_UUID : SOURCE_OTHER;
}

/*
 * mktemp(1) of coreutils 9.1, or on glibc 2.36, takes its first ten letters from the monotonic
 * clock, and asks the kernel only for more. So its first names are said to exist. It sometimes asks
 * early, which setting the position makes up for.
 */
static void refuse_unseeded_name(const struct task *task)
{
    struct traced_process *process = task->process;
    if (!text_equal(process->program, "mktemp") || process->refused_names == UNSEEDED_NAMES)
        return;
    process->stream.position = (uint64_t)++process->refused_names << 32;
    task_skip_call(task, -EEXIST);
}

int random_before_call(struct task *task, struct error *err)
{
    const struct reading *reading = reading_of(task);
    if (!reading && !text_equal(task->call.name, "getrandom")) {
        refuse_unseeded_name(task);
        return 0;
    }
    AUTO_CLOSE int file = reading ? copy_file(task, reading) : -1;
    if (reading && file < 0)
        return process_blame_unless_invalid(task, err);
    if (reading && source_of(file) == SOURCE_OTHER)
        return 0;
    if (reading && reading->bypasses) /* on this error, programs go over to read */
        task_skip_call(task, -EINVAL);
    else
        task->wants_result = true;
    return 0;
}

/* Turns random bytes into the characters of a UUID, from the one at `position` on. */
static void make_uuid(uint8_t *bytes, size_t length, uint64_t position)
{
    for (size_t i = 0; i < length && position + i < strlen(UUID_PATTERN); i++) {
        char kind = UUID_PATTERN[position + i];
        const char *choices = kind == 'x' ? "0123456789abcdef" : kind == 'y' ? "89ab" : NULL;
        bytes[i] = (uint8_t)(choices ? choices[bytes[i] % strlen(choices)] : kind);
    }
}

/* `uuid_position` is NULL for plain bytes. */
static bool fill(const struct task *task, uint64_t address, uint64_t length,
                 uint64_t *uuid_position)
{
    uint8_t chunk[CHUNK_SIZE];
    for (size_t count; (count = MIN(length, sizeof(chunk))); address += count, length -= count) {
        stream_take(&task->process->stream, chunk, count);
        if (uuid_position) {
            make_uuid(chunk, count, *uuid_position);
            *uuid_position += count;
        }
        if (!task_write(task, address, chunk, count))
            return false;
    }
    return true;
}

static bool fill_vector(const struct task *task, uint64_t length, uint64_t *uuid_position)
{
    for (uint64_t i = 0; length && i < task->call.args[2]; i++) {
        struct iovec part;
        if (!task_read(task, task->call.args[1] + i * sizeof(part), &part, sizeof(part)) ||
            !fill(task, (uintptr_t)part.iov_base, MIN(part.iov_len, length), uuid_position))
            return false;
        length -= MIN(part.iov_len, length);
    }
    return true;
}

int random_after_call(const struct task *task, struct error *err)
{
    const struct call *call = &task->call;
    const struct reading *reading = reading_of(task);
    if (call->result <= 0)
        return 0;
    uint64_t length = (uint64_t)call->result, position = 0, *uuid_position = NULL;
    AUTO_CLOSE int file = reading ? copy_file(task, reading) : -1;
    if (file >= 0 && source_of(file) == SOURCE_UUID) {
        bool has_offset = reading->has_offset && call->args[3] != UINT64_MAX;
        position = has_offset ? call->args[3] : (uint64_t)lseek(file, 0, SEEK_CUR) - length;
        uuid_position = &position;
    }
    bool filled = reading && reading->has_vector
                      ? fill_vector(task, length, uuid_position)
                      : fill(task, call->args[reading != NULL], length, uuid_position);
    return filled ? 0 : process_blame_unless_invalid(task, err);
}

static uint64_t hash_command(const struct task *task, const struct program_start *start)
{
    struct stream hash = {0};
    VECTOR_FOREACH (address, &start->arguments) {
        AUTO_ARENA struct arena arena = {0};
        const char *argument = task_read_text(&arena, task, *address) ?: ""; /* if it is too long */
        hash = stream_derive(&hash, text_hash(argument, strlen(argument)));
    }
    return hash.key;
}

/* Which job a runner starts next depends on which ends first, so the command takes the order's
 * place. */
static void derive_from_command(struct traced_process *runner, const struct task *task,
                                const struct program_start *start)
{
    AUTO_ARENA struct arena arena = {0};
    uint64_t command = hash_command(task, start);
    uint64_t *count = map_ensure(&runner->arena, &runner->commands,
                                 text_format(&arena, "%" PRIx64, command), sizeof(*count));
    task->process->stream = stream_derive(&runner->stream, command + (*count)++);
}

int random_follow_execution(const struct tracer *tracer, const struct task *task,
                            const struct program_start *start, struct error *err)
{
    struct traced_process *process = task->process;
    const struct task *runner =
        process->job_runner ? tracer_find(tracer, process->job_runner) : NULL;
    if (runner && runner->process)
        derive_from_command(runner->process, task, start);
    process->job_runner = 0;

    return fill(task, start->random_bytes, AT_RANDOM_SIZE, NULL) ? 0 : process_blame(task, err);
}

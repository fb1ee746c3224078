/* What a stopped task has in its memory, and what /proc says of it. */
#include <fcntl.h>
#include <limits.h>
#include <sys/uio.h>

#include "base/file.h"
#include "linux/procfs.h"
#include "trace/tracer.h"

enum {
    STATUS_FILE_LIMIT = 1024 * 1024,
    USUAL_PATH = 256,
};

/* Stops short at the first page that is not there. */
static ssize_t read_memory(const struct task *task, uint64_t address, void *data, size_t length)
{
    const struct iovec ours = {data, length};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process
    const struct iovec theirs = {(void *)(uintptr_t)address, length};
    return process_vm_readv(task->id, &ours, 1, &theirs, 1, 0);
}

bool task_read(const struct task *task, uint64_t address, void *data, size_t length)
{
    return read_memory(task, address, data, length) == (ssize_t)length;
}

const char *task_read_text(struct arena *arena, const struct task *task, uint64_t address)
{
    static const size_t sizes[] = {USUAL_PATH, PATH_MAX};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        char *text = arena_alloc(arena, sizes[i], 1);
        ssize_t got = read_memory(task, address, text, sizes[i]);
        if (got < 0)
            return NULL;
        if (memchr(text, '\0', (size_t)got))
            return text;
    }
    errno = ENAMETOOLONG;
    return NULL;
}

void task_status(const struct task *task, const char *const *labels, uint64_t *values)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = text_format(&arena, "/proc/%d/status", task->id);
    struct buffer status = file_read_or_empty(&arena, AT_FDCWD, path, STATUS_FILE_LIMIT);
    for (; *labels; labels++, values++)
        *values = proc_number(status.data, text_format(&arena, "\n%s:", *labels));
}

uint64_t task_auxiliary_value(const struct task *task, uint64_t type)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = text_format(&arena, "/proc/%d/auxv", task->id);
    const struct buffer vector = file_read_or_empty(&arena, AT_FDCWD, path, STATUS_FILE_LIMIT);
    uint64_t entry[2];
    for (size_t at = 0; at + sizeof(entry) <= vector.length; at += sizeof(entry)) {
        memcpy(entry, vector.data + at, sizeof(entry));
        if (entry[0] == type)
            return entry[1];
    }
    return 0;
}

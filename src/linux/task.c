#include "linux/task.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/file.h"
#include "linux/procfs.h"

enum {
    STATUS_FILE_LIMIT = 1024 * 1024,
    USUAL_PATH = 256,
    PIDFD_OF_THREAD = O_EXCL, /* since Linux 6.9 */
    USUAL_WORDS = 512,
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
    errno = EFAULT;
    return read_memory(task, address, data, length) == (ssize_t)length;
}

bool task_write(const struct task *task, uint64_t address, const void *data, size_t length)
{
    const struct iovec ours = {(void *)data, length};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process
    const struct iovec theirs = {(void *)(uintptr_t)address, length};
    errno = EFAULT;
    return process_vm_writev(task->id, &ours, 1, &theirs, 1, 0) == (ssize_t)length;
}

bool task_poke(const struct task *task, uint64_t address, uint64_t word)
{
    return ptrace(PTRACE_POKEDATA, task->id, address, word) == 0;
}

int task_copy_descriptor(const struct task *task, pid_t process, int fd)
{
    /* The process's first thread may have ended, and with it its descriptors. */
    AUTO_CLOSE int pidfd = task->id == process ? -1 : pidfd_open(task->id, PIDFD_OF_THREAD);
    if (pidfd < 0)
        pidfd = pidfd_open(process, 0);
    return pidfd < 0 ? -1 : pidfd_getfd(pidfd, fd, 0);
}

#ifdef __x86_64__
#define REGISTER(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))
static const size_t argument_registers[] = {REGISTER(rdi), REGISTER(rsi), REGISTER(rdx),
                                            REGISTER(r10), REGISTER(r8),  REGISTER(r9)};
static const size_t result_register = REGISTER(rax);
#else
static const size_t argument_registers[] = {0, 1, 2, 3, 4, 5};
static const size_t result_register = 0;
#endif

static void set_register(const struct task *task, size_t index, uint64_t value)
{
    uint64_t registers[sizeof(struct user_regs_struct) / sizeof(uint64_t)];
    struct iovec set = {registers, sizeof(registers)};
    if (ptrace(PTRACE_GETREGSET, task->id, NT_PRSTATUS, &set) < 0)
        return;
    registers[index] = value;
    ptrace(PTRACE_SETREGSET, task->id, NT_PRSTATUS, &set);
}

void task_set_argument(const struct task *task, unsigned index, uint64_t value)
{
    set_register(task, argument_registers[index], value);
}

void task_set_result(const struct task *task, int64_t result)
{
    set_register(task, result_register, (uint64_t)result);
}

void task_skip_call(const struct task *task, int64_t result)
{
#ifdef __x86_64__
    set_register(task, REGISTER(orig_rax), UINT64_MAX);
#else
    ptrace(PTRACE_SETREGSET, task->id, NT_ARM_SYSTEM_CALL,
           &(struct iovec){&(int){-1}, sizeof(int)});
#endif
    task_set_result(task, result);
}

bool task_is_still_stopped(const struct task *task)
{
    siginfo_t stop;
    return ptrace(PTRACE_GETSIGINFO, task->id, 0, &stop) == 0 &&
           stop.si_code != (SIGTRAP | PTRACE_EVENT_EXIT << 8);
}

uint64_t task_stack_pointer(const struct task *task, bool *is_native)
{
    struct __ptrace_syscall_info info = {.arch = seccomp_arch_native()};
    ptrace(PTRACE_GET_SYSCALL_INFO, task->id, sizeof(info), &info);
    if (is_native)
        *is_native = info.arch == seccomp_arch_native();
    return info.stack_pointer;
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

struct word_reader {
    const struct task *task;
    uint64_t address, words[USUAL_WORDS];
    size_t taken, count;
    bool failed;
};

/* 0 after a failure. */
static uint64_t next_word(struct word_reader *reader)
{
    if (reader->taken == reader->count && !reader->failed) {
        ssize_t got =
            read_memory(reader->task, reader->address, reader->words, sizeof(reader->words));
        reader->failed = got < (ssize_t)sizeof(uint64_t);
        reader->address += (uint64_t)got;
        reader->count = (size_t)got / sizeof(uint64_t);
        reader->taken = 0;
    }
    return reader->failed ? 0 : reader->words[reader->taken++];
}

/* Not from /proc/ID/auxv, which is closed to us once the task has another user's ids. */
bool task_read_start(struct arena *arena, const struct task *task, struct program_start *start)
{
    struct word_reader stack = {.task = task, .address = task_stack_pointer(task, NULL)};
    *start = (struct program_start){0};
    next_word(&stack); /* the number of arguments */
    for (uint64_t argument; (argument = next_word(&stack));)
        VECTOR_PUSH(arena, &start->arguments, argument);
    while (next_word(&stack)) /* the environment */
        continue;
    for (uint64_t type; (type = next_word(&stack));) {
        uint64_t value = next_word(&stack);
        start->path = type == AT_EXECFN ? value : start->path;
        start->random_bytes = type == AT_RANDOM ? value : start->random_bytes;
        start->vdso = type == AT_SYSINFO_EHDR ? value : start->vdso;
    }
    return !stack.failed;
}

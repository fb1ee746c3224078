#include "network/sandbox.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "format/json_reader.h"
#include "format/json_text.h"

int sandbox_read_state(struct arena *arena, struct sandbox *sandbox, struct error *err)
{
    const struct json *state = json_load_input(arena, "state", err);
    struct json_reader reader = {.arena = arena, .err = err, .failed = !state};
    sandbox->id = json_need_string(&reader, json_read_object(&reader, state, NULL), "id");
    sandbox->bundle = json_need_string(&reader, state, "bundle");
    sandbox->pid = (pid_t)json_read_int(&reader, state, "pid", 0, INT32_MAX, 0);
    return reader.failed ? -1 : 0;
}

int sandbox_open(struct arena *arena, struct sandbox *sandbox, pid_t member, struct error *err)
{
    struct stat theirs;
    struct stat ours;
    sandbox->member = pidfd_open(member, 0);
    if (sandbox->member < 0)
        return error_errno(err, "open the container's process %d", member);
    sandbox->network = open(text_format(arena, "/proc/%d/ns/net", member), O_RDONLY | O_CLOEXEC);
    if (sandbox->network < 0 || fstat(sandbox->network, &theirs) < 0 ||
        stat("/proc/self/ns/net", &ours) < 0)
        return error_errno(err, "open the container's network");
    if (theirs.st_ino == ours.st_ino)
        return error_set(err, "the container shares the host's network, which the rules would "
                              "bind too; give it a network of its own");
    return 0;
}

int sandbox_join_user_namespace(const struct sandbox *sandbox, struct error *err)
{
    if (geteuid() != 0 && setns(sandbox->member, CLONE_NEWUSER) < 0)
        return error_errno(err, "join the container's user namespace");
    return 0;
}

struct entry {
    const struct sandbox *sandbox;
    sandbox_task *task;
    void *context;
    struct error *err;
    int result;
};

static void *enter_and_run(void *context)
{
    struct entry *entry = context;
    entry->result = setns(entry->sandbox->network, CLONE_NEWNET) < 0
                        ? error_errno(entry->err, "enter the container's network")
                        : entry->task(entry->context, entry->err);
    return NULL;
}

/* In a thread of its own, since an ordinary user cannot return to the host's network. */
int sandbox_run(const struct sandbox *sandbox, sandbox_task *task, void *context, struct error *err)
{
    struct entry entry = {sandbox, task, context, err, -1};
    pthread_t thread;
    errno = pthread_create(&thread, NULL, enter_and_run, &entry);
    if (errno)
        return error_errno(err, "start a thread");
    pthread_join(thread, NULL);
    return entry.result;
}

int thread_start(void *(*work)(void *context), void *context)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, work, context);
    if (errno)
        return -1;
    pthread_detach(thread);
    return 0;
}

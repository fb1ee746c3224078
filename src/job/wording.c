#include "job/wording.h"

static const struct {
    const char *context, *advice;
} wordings[] = {
    [REASON_CORES_UNAVAILABLE] = {NULL, "choose others in limits.cpu_cores"},
    [REASON_KILLED_FOR_MEMORY] = {NULL, "raise limits.memory"},
    [REASON_OVER_PROCESSES] = {"ended the job", "raise limits.processes (--max-processes)"},
    [REASON_OVER_MEMORY] = {"ended the job", "raise limits.memory (--max-memory)"},
    [REASON_OVER_TIME] = {"ended the job", "raise --timeout"},
    [REASON_CANNOT_COUNT_PROCESSES] = {"ended the job, as limits.processes cannot be watched",
                                       NULL},
    [REASON_CANNOT_MEASURE_MEMORY] = {"ended the job, as limits.memory cannot be watched", NULL},
    [REASON_CANNOT_REPEAT] = {"ended the job, as [determinism] cannot hold", NULL},
    [REASON_CONSOLE_SOCKET_MISSING] =
        {NULL, "pass --console-socket, stay in the foreground, or set it to false"},
    [REASON_CONSOLE_SOCKET_UNUSED] = {NULL, "leave out --console-socket"},
    [REASON_CANNOT_SIGNAL_ALL] = {NULL, "leave out --all"},
    [REASON_STILL_ALIVE] = {NULL, "stop it first, or pass --force"},
    [REASON_STATE_FOLDER_OPEN] = {NULL, "mend it, or name another with --root"},
    [REASON_CANNOT_PIVOT] = {NULL, "on a ramdisk or in a chroot, use --no-pivot"},
    [REASON_CGROUPS_DISABLED] = {NULL, "remove it, or choose another --cgroup-manager"},
    [REASON_NO_CGROUP] = {NULL, "or run as root, or on cgroup v2 use --systemd-cgroup with a user "
                                "manager that the controllers are delegated to"},
    [REASON_NOT_FOR_SYSTEMD] = {NULL, "to do without systemd, use --cgroup-manager=cgroupfs"},
};

void job_word_reason(enum error_reason reason, struct error *err)
{
    if ((size_t)reason >= ARRAY_LENGTH(wordings))
        return;
    if (wordings[reason].context)
        error_prepend(err, "%s", wordings[reason].context);
    if (wordings[reason].advice)
        error_append(err, "%s", wordings[reason].advice);
}

void job_word_no_namespaces(struct error *err)
{
    if (err->kind == ERROR_NO_NAMESPACES)
        error_append(err,
                     "or run a job with the weaker --isolation=landlock, which needs none of this");
}

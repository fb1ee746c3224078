#include "linux/attributes.h"

#include <inttypes.h>
#include <linux/ioprio.h>
#include <sys/personality.h>
#include <sys/syscall.h>

#include "linux/procfs.h"

int attributes_make_room(pid_t pid, const oci_rlimits *rlimits, struct error *err)
{
    VECTOR_FOREACH (wanted, rlimits) {
        struct rlimit ours;
        if (getrlimit(wanted->resource, &ours) < 0)
            return error_errno(err, "read %s", wanted->name);
        struct rlimit raised = {ours.rlim_cur, wanted->limit.rlim_max};
        if (raised.rlim_max > ours.rlim_max && prlimit(pid, wanted->resource, &raised, NULL) < 0) {
            error_errno(err, "process.rlimits: raise %s to %" PRIu64, wanted->name,
                        (uint64_t)raised.rlim_max);
            return error_advise(err, "ask for at most %" PRIu64 ", or raise the caller's limit",
                                (uint64_t)ours.rlim_max);
        }
    }
    return 0;
}

int attributes_set_rlimits(const oci_rlimits *rlimits, struct error *err)
{
    VECTOR_FOREACH (wanted, rlimits)
        if (setrlimit(wanted->resource, &wanted->limit) < 0)
            return error_errno(err, "process.rlimits: set %s", wanted->name);
    return 0;
}

int attributes_set_oom_score(int procfs, pid_t pid, const struct oci_process *process,
                             struct error *err)
{
    if (!process->oom_score_adj)
        return 0;
    AUTO_ARENA struct arena arena = {0};
    const char *path = pid ? text_format(&arena, "%d/oom_score_adj", pid) : "self/oom_score_adj";
    if (procfs_write(procfs, path, process->oom_score_adj, err) < 0)
        return error_context(err, "set process.oomScoreAdj to %s", process->oom_score_adj);
    return 0;
}

static long set_scheduler(pid_t pid, const struct oci_scheduler *wanted)
{
    /* The kernel's struct sched_attr, whose header clashes with the C library's. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
        uint32_t least_utilization, most_utilization;
    } attributes = {
        .size = sizeof(attributes),
        .policy = wanted->policy,
        .flags = wanted->flags,
        .nice = wanted->nice,
        .priority = wanted->priority,
        .runtime = wanted->runtime,
        .deadline = wanted->deadline,
        .period = wanted->period,
        .most_utilization = 1024, /* all of a CPU */
    };
    return syscall(SYS_sched_setattr, pid, &attributes, 0);
}

int attributes_set_priorities(pid_t pid, const struct oci_process *process, struct error *err)
{
    if (process->scheduler && set_scheduler(pid, process->scheduler) < 0) {
        error_errno(err, "set process.scheduler");
        if (err->code == EINVAL && process->scheduler->policy == SCHED_DEADLINE)
            error_append(err, "its `period`, or without one its `deadline`, must lie within the "
                              "sysctls kernel.sched_deadline_period_min_us and _max_us");
        return -1;
    }
    if (process->io_priority &&
        syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, pid, process->io_priority) < 0)
        return error_errno(err, "set process.ioPriority");
    return 0;
}

int attributes_set_affinity(const cpu_set_t *cpus, struct error *err)
{
    if (cpus && sched_setaffinity(0, sizeof(*cpus), cpus) < 0)
        return error_errno(err, "set process.execCPUAffinity");
    return 0;
}

void attributes_reset_affinity(void)
{
    cpu_set_t all[8]; /* for as many cores as a kernel can be built for */
    memset(all, UINT8_MAX, sizeof(all));
    sched_setaffinity(0, sizeof(all), all);
}

int attributes_set_domain(const struct oci_config *config, struct error *err)
{
    const struct oci_memory_policy *policy = config->memory_policy;
    if (config->personality >= 0 && personality((unsigned long)config->personality) < 0)
        return error_errno(err, "set linux.personality");
    /* The kernel reads one bit fewer than it is told. */
    if (policy && syscall(SYS_set_mempolicy, policy->mode, policy->nodes,
                          policy->nodes ? CPU_SETSIZE + 1 : 0) < 0)
        return error_errno(err, "set linux.memoryPolicy");
    return 0;
}

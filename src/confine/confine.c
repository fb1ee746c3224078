#include "confine/confine.h"

#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include "linux/landlock.h"

static int pin_to_cpus(struct arena *arena, const string_list *cpus, struct error *err)
{
    cpu_set_t wanted, given;
    CPU_ZERO(&wanted);
    VECTOR_FOREACH (cpu, cpus) {
        uint64_t number = 0;
        if (!text_to_uint(*cpu, CPU_SETSIZE - 1, &number))
            return error_set(err, "%s is not the number of a core", *cpu);
        CPU_SET(number, &wanted);
    }
    /* The kernel leaves out the cores that it cannot give, as long as one is left. */
    if (sched_setaffinity(0, sizeof(wanted), &wanted) < 0 ||
        sched_getaffinity(0, sizeof(given), &given) < 0 || !CPU_EQUAL(&wanted, &given))
        return error_set(err,
                         "pin to cores %s: not all of them are available here; choose others in "
                         "limits.cpu_cores",
                         text_join(arena, cpus, ", "));
    return 0;
}

int confine_process(struct arena *arena, const struct confinement *confinement, struct error *err)
{
    if (confinement->no_huge_pages && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return error_errno(err, "turn off transparent huge pages");
    if (confinement->no_randomize_memory &&
        personality((unsigned)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE) < 0)
        return error_errno(err, "turn off address randomization");
    if (confinement->cpus.count && pin_to_cpus(arena, &confinement->cpus, err) < 0)
        return -1;
    VECTOR_FOREACH (rules, &confinement->file_rules)
        if (landlock_restrict_files(arena, rules, err) < 0)
            return -1;
    return 0;
}

#include "confine/steps.h"

#include <sched.h>
#include <sys/capability.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/id_map.h"
#include "confine/init.h"
#include "confine/setup.h"
#include "format/log.h"
#include "linux/attributes.h"
#include "linux/capabilities.h"
#include "linux/credentials.h"
#include "linux/descriptors.h"
#include "linux/landlock.h"
#include "linux/program.h"
#include "linux/signals.h"

/* Conditions that follow from the plan, beside its options. */
enum {
    ALWAYS = 0,
    BORROWS_ADMIN = LAST_CONFINE_OPTION << 1,
    /* The restrictions come before the start here, so filters must allow the later steps. */
    RESTRICTS_EARLY = LAST_CONFINE_OPTION << 2,
    RLIMITS_LAST = LAST_CONFINE_OPTION << 3, /* earlier, they could starve the init */
};

const struct seccomp_filter *confine_add_filter(struct confine_plan *plan, const struct json *rules,
                                                int cache, struct error *err)
{
    struct seccomp_filter filter;
    if (seccomp_filter_compile(plan->arena, rules, cache, &filter, err) < 0 ||
        seccomp_filter_check_names(plan->arena, &filter, err) < 0)
        return NULL;
    VECTOR_PUSH(plan->arena, &plan->filters, filter);
    return &plan->filters.items[plan->filters.count - 1];
}

static int sweep_descriptors(struct confine_plan *plan, struct error *err)
{
    const int keep[] = {plan->channel, plan->start_fifo, plan->init_channel};
    return descriptors_sweep(plan->preserve_fds, keep, ARRAY_LENGTH(keep), err);
}

static int lead_group(struct confine_plan *plan, struct error *err)
{
    (void)plan;
    return setpgid(0, 0) < 0 ? error_errno(err, "give the program a process group") : 0;
}

static int set_home_and_umask(struct confine_plan *plan, struct error *err)
{
    (void)err;
    struct arena *arena = plan->arena;
    struct oci_process *process = &plan->config->process;
    if (!*(environment_get(&process->env, "HOME") ?: ""))
        environment_set(arena, &process->env,
                        text_format(arena, "HOME=%s", program_home(arena, process->user.uid)));
    if (process->user.umask >= 0)
        umask((mode_t)process->user.umask);
    return 0;
}

static int leave_keyring(struct confine_plan *plan, struct error *err)
{
    (void)plan;
    return credentials_new_keyring(err);
}

static int set_personality(struct confine_plan *plan, struct error *err)
{
    return attributes_set_domain(plan->config, err);
}

static int become_user(struct confine_plan *plan, struct error *err)
{
    return credentials_become_user(&plan->config->process.user, err);
}

static int hide(struct confine_plan *plan, struct error *err)
{
    (void)plan;
    return credentials_hide_process(err);
}

static int enter_folder(struct confine_plan *plan, struct error *err)
{
    return program_enter_folder(plan->config->process.cwd, err);
}

/* Without no-new-privs, the kernel takes a filter or Landlock rules only from CAP_SYS_ADMIN. */
static bool borrows_admin(const struct confine_plan *plan)
{
    const struct oci_config *config = plan->config;
    return !config->process.no_new_privileges && (plan->filters.count > 0 || config->confined);
}

static int drop_capabilities(struct confine_plan *plan, struct error *err)
{
    uint64_t borrowed = borrows_admin(plan) ? UINT64_C(1) << CAP_SYS_ADMIN : 0;
    /* Only the init keeps CAP_SYS_PTRACE: the program's execve drops it. */
    const struct confinement *confinement = &plan->config->confinement;
    if ((plan->options & INIT_MAY_PTRACE && confinement->memory) ||
        determinism_is_wanted(&confinement->determinism))
        borrowed |= capabilities_available() & UINT64_C(1) << CAP_SYS_PTRACE;
    if (!(plan->options & KEEPS_BOUNDING_SET) &&
        capabilities_limit_bounding(plan->capabilities.bounding, err) < 0)
        return -1;
    return capabilities_set(&plan->capabilities, borrowed, err);
}

static int set_no_new_privs(struct confine_plan *plan, struct error *err)
{
    if (plan->config->process.no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "set no-new-privs");
    return 0;
}

/* If the launcher has died already, the next message to it fails. */
static int die_with_parent(struct confine_plan *plan, struct error *err)
{
    (void)plan;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return error_errno(err, "have the program die with its parent");
    return 0;
}

static int find_program(struct confine_plan *plan, struct error *err)
{
    plan->program = program_find(plan->arena, &plan->config->process, err);
    return plan->program ? 0 : -1;
}

static int check_account(struct confine_plan *plan, struct error *err)
{
    const struct confinement *confinement = &plan->config->confinement;
    id_extents map;
    if (!confinement->account)
        return 0;
    if (id_map_read(plan->arena, "/proc/self/uid_map", &map, err) < 0)
        return -1;
    if (id_map_outside(&map, getuid()) != confinement->account_uid)
        return error_set(err,
                         "this bundle was converted for %s, and another account runs it; convert "
                         "the profile as that account",
                         confinement->account);
    return 0;
}

static int set_memory_layout(struct confine_plan *plan, struct error *err)
{
    const struct confinement *confinement = &plan->config->confinement;
    if (confinement->no_huge_pages && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return error_errno(err, "turn off transparent huge pages");
    if (confinement->no_randomize_memory &&
        personality((unsigned)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE) < 0)
        return error_errno(err, "turn off address randomization");
    return 0;
}

static int pin_to_cpus(struct confine_plan *plan, struct error *err)
{
    const string_list *cpus = &plan->config->confinement.cpus;
    if (cpus->count == 0)
        return 0;
    cpu_set_t wanted, given;
    CPU_ZERO(&wanted);
    VECTOR_FOREACH (cpu, cpus) {
        uint64_t number = 0;
        if (!text_to_uint(*cpu, CPU_SETSIZE - 1, &number))
            return error_set(err, "%s is not the number of a core", *cpu);
        CPU_SET(number, &wanted);
    }
    /* The kernel leaves out the cores that it cannot give, as long as one is left. */
    if (sched_setaffinity(0, sizeof(wanted), &wanted) == 0 &&
        sched_getaffinity(0, sizeof(given), &given) == 0 && CPU_EQUAL(&wanted, &given))
        return 0;
    return error_for_reason(REASON_CORES_UNAVAILABLE, err,
                            "pin to cores %s: not all of them are available here",
                            text_join(plan->arena, cpus, ", "));
}

static int restrict_files(struct confine_plan *plan, struct error *err)
{
    VECTOR_FOREACH (rules, &plan->config->confinement.file_rules)
        if (landlock_restrict_files(plan->arena, rules, err) < 0)
            return -1;
    return 0;
}

static int reset_signals(struct confine_plan *plan, struct error *err)
{
    (void)plan;
    (void)err;
    signals_reset();
    return 0;
}

static void exit_by_signal(int signal)
{
    _exit(128 + signal);
}

/* A pid 1 gets only the signals that it handles, and an engine may stop it before the start. */
static int end_on_signals(struct confine_plan *plan, struct error *err)
{
    (void)err;
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < ARRAY_LENGTH(ending) && plan->start_fifo >= 0; i++)
        signal(ending[i], exit_by_signal);
    return 0;
}

static int set_rlimits(struct confine_plan *plan, struct error *err)
{
    return attributes_set_rlimits(&plan->config->process.rlimits, err);
}

static int load_filters(struct confine_plan *plan, struct error *err)
{
    VECTOR_FOREACH (filter, &plan->filters) {
        AUTO_CLOSE int listener = -1;
        if (seccomp_filter_load(filter, &listener, err) < 0 ||
            (listener >= 0 && setup_hand_over(plan->channel, SETUP_LISTENER, listener, err) < 0))
            return -1;
    }
    return 0;
}

static int return_admin(struct confine_plan *plan, struct error *err)
{
    if (capabilities_set(&plan->capabilities, 0, err) < 0)
        return error_advise(
            err, "linux.seccomp must allow capset, unless process.noNewPrivileges is true");
    return 0;
}

/* A container's filters may be loaded by now, so this makes no call but write, close and read. */
static int await_start(struct confine_plan *plan, struct error *err)
{
    pid_t pid = plan->options & ON_HOST ? getpid() : 0;
    if (message_write(plan->channel, SETUP_READY, PAYLOAD(&pid)) < 0)
        return error_errno(err, "write to the launcher");
    if (plan->start_fifo >= 0) {
        close_fd(&plan->channel);
        plan->channel = plan->start_fifo;
    }
    return setup_await(plan->channel, SETUP_START, err);
}

static int take_remaining_steps(void *plan)
{
    confine_and_execute(plan);
}

static int become_init(struct confine_plan *plan, struct error *err)
{
    const struct init_options options = {
        .limits = &plan->config->confinement,
        .channel = plan->init_channel,
        .launcher = plan->launcher,
        .start_program = take_remaining_steps,
        .context = plan,
    };
    return init_become(&options, err);
}

static int scope_signals(struct confine_plan *plan, struct error *err)
{
    return landlock_scope_signals(plan->options & MAY_MOUNT, err);
}

static int set_listen_pid(struct confine_plan *plan, struct error *err)
{
    (void)err;
    environment_set(plan->arena, &plan->config->process.env,
                    text_format(plan->arena, "LISTEN_PID=%d", getpid()));
    return 0;
}

static int execute(struct confine_plan *plan, struct error *err)
{
    const struct oci_process *process = &plan->config->process;
    if (plan->before_execute && plan->before_execute(plan->context, err) < 0)
        return -1;
    return program_execute(plan->program, &process->args, &process->env, err);
}

static const struct step {
    int (*run)(struct confine_plan *plan, struct error *err);
    unsigned only_if; /* all of these hold */
    unsigned unless;  /* any of these holds */
} steps[] = {
    /* First, before a path of the config can lead through /proc/self/fd. */
    {sweep_descriptors, .unless = IN_OTHER_CONTAINER},
    {check_account, .only_if = IN_OTHER_CONTAINER},
    {lead_group, .only_if = ON_HOST},
    {enter_folder, .only_if = ON_HOST},
    {set_home_and_umask, .only_if = IN_OUR_CONTAINER},
    {leave_keyring, .unless = IN_OTHER_CONTAINER | KEEPS_KEYRING},
    {set_personality, .only_if = IN_OUR_CONTAINER},
    {become_user, .unless = IN_OTHER_CONTAINER | KEEPS_IDS},
    {hide, .only_if = HIDDEN}, /* a change of ids can reset PR_SET_DUMPABLE */
    /* With capabilities still: images count on starting where their user may not go. */
    {enter_folder, .only_if = IN_OUR_CONTAINER},
    {drop_capabilities, .unless = IN_OTHER_CONTAINER},
    {set_no_new_privs, .only_if = ALWAYS},
    {die_with_parent, .only_if = DIES_WITH_PARENT}, /* a change of ids would undo it */
    {find_program, .unless = IN_OTHER_CONTAINER},

    {end_on_signals, .unless = RESTRICTS_EARLY},
    {await_start, .unless = RESTRICTS_EARLY | IN_OTHER_CONTAINER},
    {hide, .only_if = IN_OUR_CONTAINER, .unless = RESTRICTS_EARLY | HIDDEN},
    /* Its child goes on from here, so the init is outside the Landlock domain, and out of reach. */
    {become_init, .only_if = WITH_INIT, .unless = RESTRICTS_EARLY},
    {die_with_parent, .only_if = ON_HOST}, /* no pid namespace ends with the init */
    /* On the host, restrict_files scopes signals in its own Landlock layer. */
    {scope_signals, .only_if = WITH_INIT, .unless = RESTRICTS_EARLY | ON_HOST},
    {set_listen_pid, .only_if = SOCKET_ACTIVATED, .unless = RESTRICTS_EARLY},

    /* The restrictions. A new one is a row here. */
    {set_memory_layout, .only_if = ALWAYS},
    {pin_to_cpus, .only_if = ALWAYS},
    {restrict_files, .only_if = ALWAYS},
    {find_program, .only_if = IN_OTHER_CONTAINER},
    {reset_signals, .only_if = IN_OUR_CONTAINER, .unless = WITH_INIT}, /* an init does it itself */
    {end_on_signals, .only_if = RESTRICTS_EARLY},
    {set_rlimits, .unless = RLIMITS_LAST},
    {load_filters, .only_if = ALWAYS}, /* last: they may deny the calls above */

    /* What was left out before the restrictions. Only our own containers come here. */
    {return_admin, .only_if = BORROWS_ADMIN},
    {await_start, .only_if = RESTRICTS_EARLY},
    {hide, .only_if = RESTRICTS_EARLY, .unless = HIDDEN},
    {become_init, .only_if = RESTRICTS_EARLY | WITH_INIT},
    {scope_signals, .only_if = RESTRICTS_EARLY | WITH_INIT},
    {set_listen_pid, .only_if = RESTRICTS_EARLY | SOCKET_ACTIVATED},
    {set_rlimits, .only_if = RLIMITS_LAST},

    {execute, .only_if = ALWAYS},
};

static unsigned conditions_of(const struct confine_plan *plan)
{
    size_t filters = plan->filters.count;
    /* Only the launcher can pass a listener on, and it may be gone by `start`. */
    bool listens = filters > 0 && plan->filters.items[filters - 1].listener_path;
    bool early = listens || borrows_admin(plan);
    return plan->options | (borrows_admin(plan) ? BORROWS_ADMIN : 0) |
           (early ? RESTRICTS_EARLY : 0) | (early && plan->options & WITH_INIT ? RLIMITS_LAST : 0);
}

void confine_and_execute(struct confine_plan *plan)
{
    unsigned conditions = conditions_of(plan);
    struct error err = {0};
    while (plan->next_step < ARRAY_LENGTH(steps)) {
        const struct step *step = &steps[plan->next_step++];
        bool wanted = !(step->only_if & ~conditions) && !(step->unless & conditions);
        if (wanted && step->run(plan, &err) < 0)
            break;
    }
    if (plan->channel >= 0)
        channel_exit(plan->channel, &err);
    log_error(&err);
    _exit(error_exit_status(&err, true));
}

#include "learn/explain.h"

#include <stdio.h>
#include <sys/prctl.h>

#include "base/path.h"
#include "format/log.h"
#include "learn/grants.h"
#include "linux/descriptors.h"
#include "linux/program.h"
#include "oci/confinement.h"
#include "oci/seccomp_rules.h"
#include "profile/write.h"
#include "trace/file_calls.h"

enum {
    MOST_LISTED = 100
};

enum explainer_message {
    TRACER_ATTACHED = 1,
    PRINT_REFUSALS,
};

struct refusals {
    struct arena *arena;
    const struct explainer *explainer;
    struct file_observer *files;
    string_list calls;
    struct confinement confinement; /* with each of the job's filters */
};

static struct refusals refusals_new(const struct explainer *explainer)
{
    struct arena *arena = explainer->context->runtime->arena;
    const struct json *config = explainer->plan->config;
    struct refusals refusals = {
        .arena = arena, .explainer = explainer, .files = file_observer_new(arena)};
    struct error ours;
    (void)!confinement_from_annotations(arena, json_get(config, "annotations"),
                                        &refusals.confinement, &ours);
    VECTOR_PUSH(arena, &refusals.confinement.filters,
                json_get(json_get(config, "linux"), "seccomp"));
    return refusals;
}

static bool rule_refuses(const struct json *rule, const struct call *call)
{
    if (json_number(rule, "errnoRet") != (uint64_t)-call->result)
        return false;
    bool matches = false;
    JSON_FOREACH (name, json_get(rule, "names"))
        matches |= text_equal(name->text, call->name);
    JSON_FOREACH (condition, json_get(rule, "args"))
        matches &= seccomp_condition_holds(condition, call->args[json_number(condition, "index")]);
    return matches;
}

/* ENOSYS does not count: it only makes a library fall back to an older call. */
static bool seccomp_refuses(const struct refusals *refusals, const struct call *call)
{
    VECTOR_FOREACH (filter, &refusals->confinement.filters)
        JSON_FOREACH (rule, call->result == -ENOSYS ? NULL : json_get(*filter, "syscalls"))
            if (rule_refuses(rule, call))
                return true;
    return false;
}

/* Whether it is an errno that a missing mount, a read-only one, a mask or Landlock gives. */
static bool may_be_refusal(int64_t result)
{
    return result == -ENOENT || result == -ENOTDIR || result == -EROFS || result == -EACCES ||
           result == -ENXIO || result == -EPERM || result == -EBUSY;
}

/* A failure on a file is a refusal if the host's files would have allowed the call. */
static void observe_result(struct refusals *refusals, const struct task *task)
{
    static const struct call unseen = {"ptrace", .result = -EPERM};
    const struct call *call = call_starts_leak_check(&task->call) ? &unseen : &task->call;
    if (call->result >= 0)
        return;
    if (!seccomp_refuses(refusals, call)) {
        if (call != &unseen && may_be_refusal(call->result))
            file_observe(refusals->files, task);
    } else if (!string_list_has(&refusals->calls, call->name)) {
        VECTOR_PUSH(refusals->arena, &refusals->calls, call->name);
    }
}

/* Returns whether the program ever ran. */
static bool observe_to_end(struct refusals *refusals, struct tracer *tracer)
{
    bool program_runs = false; /* until then, the calls are our own */
    for (struct trace_event event; (event = tracer_next(tracer)).kind != TRACE_ALL_GONE;) {
        program_runs |= event.kind == TRACE_EXECUTED;
        if (event.kind == TRACE_EXECUTED || event.kind == TRACE_NEW_TASK)
            event.task->every_call = program_runs;
        else if (event.kind == TRACE_CALL)
            event.task->wants_result = true;
        else if (event.kind == TRACE_RESULT)
            observe_result(refusals, event.task);
    }
    return program_runs;
}

/* The job looked for the program, its interpreter and its loader before any call was traced. */
static void observe_failed_start(struct refusals *refusals)
{
    struct error ignored;
    struct json_reader reader = {.arena = refusals->arena, .err = &ignored};
    const struct json *json = json_get(refusals->explainer->plan->config, "process");
    const struct oci_process process = {.args = json_read_strings(&reader, json, "args"),
                                        .env = json_read_strings(&reader, json, "env")};
    const char *program = program_find(refusals->arena, &process, &ignored);
    if (program)
        file_observe_path(refusals->files, &(struct task){.id = getpid()}, program, INTENT_EXECUTE);
}

static void print_findings(const struct learned *learned, const char *subject)
{
    struct arena *arena = learned->arena;
    size_t count = learned->findings.count;
    fprintf(stderr, PACKAGE_NAME ": the %s was refused %s\n", subject,
            count ? "the following:" : "no file and no system call");
    for (size_t i = 0; i < count && i < MOST_LISTED; i++) {
        const struct finding *finding = &learned->findings.items[i];
        const char *why = finding->obstacle ? text_format(arena, " (%s)", finding->obstacle) : "";
        fprintf(stderr, "  %-7s %s%s\n", finding->verb, text_printable(arena, finding->subject),
                text_printable(arena, why));
    }
    if (count > MOST_LISTED)
        fprintf(stderr, "  and %zu more\n", count - MOST_LISTED);
}

static void print_list(struct arena *arena, const char *title, const string_list *items)
{
    if (items->count)
        fprintf(stderr, "%s:\n  %s\n", title, text_printable(arena, text_join(arena, items, " ")));
}

static void report_late_mounts(const struct refusals *refusals, struct learned *learned)
{
    struct map before = {0}, late = {0};
    mount_table now;
    struct error unread;
    if (mountinfo_read(refusals->arena, &now, &unread) < 0)
        return;
    VECTOR_FOREACH (mount, &refusals->explainer->context->machine->mounts)
        map_put(refusals->arena, &before, mount->point, mount);
    const char *workdir = refusals->explainer->plan->workdir.path ?: "";
    VECTOR_FOREACH (mount, &now)
        if (!map_get(&before, mount->point) && !(*workdir && path_below(mount->point, workdir)))
            map_put(refusals->arena, &late, mount->point, mount);
    struct map told = {0};
    VECTOR_FOREACH (use, &refusals->files->record.uses) {
        const struct mount_info *mount = map_nearest(&late, (*use)->path);
        if (mount && map_add(refusals->arena, &told, mount->point))
            learned_report(learned, "use", (*use)->path,
                           text_format(refusals->arena,
                                       "%s was mounted after the job started, and a job gets no "
                                       "later mount; mount it first",
                                       mount->point));
    }
}

static void report(const struct refusals *refusals)
{
    const struct container_view *view = refusals->explainer->view;
    const struct host *host = view ? &view->host : &refusals->explainer->context->machine->host;
    struct learned learned = {.arena = refusals->arena,
                              .home = host->home,
                              .given = refusals->explainer->policy,
                              .from_failures = true};
    struct host_tree tree = host_tree_new(refusals->arena, host);
    grants_learn(&learned, &tree, &refusals->files->record, &(struct folding){0});
    VECTOR_FOREACH (name, &refusals->calls)
        learned_need_call(&learned, *name);
    if (!view)
        report_late_mounts(refusals, &learned);

    const struct translated *plan = refusals->explainer->plan;
    print_findings(&learned, view ? "container" : "job");
    string_list_sort(&learned.notes);
    VECTOR_FOREACH (note, &learned.notes)
        log_note("%s", *note);
    /* No system call tells which of these the job wanted. */
    print_list(refusals->arena,
               "These variables were withheld; program.pass_env (--env NAME) passes one on",
               &plan->withheld_variables);
    print_list(refusals->arena,
               "These folders of PATH are not granted, so the job finds no program there",
               &plan->hidden_path_folders);
    struct error err = {0};
    const char *lines = profile_write(refusals->arena, &learned.additions, host->home, &err);
    if (!lines)
        log_error(&err);
    else if (*lines)
        fprintf(stderr, "To allow what can be allowed, add to the profile:\n\n%s", lines);
}

/* Signals stay blocked, as the launcher left them: a stopped tracer would stop the job. */
_Noreturn static void explain(const struct explainer *explainer, pid_t init)
{
    struct refusals refusals = refusals_new(explainer);
    struct tracer tracer = {.arena = refusals.arena};
    struct error err = {0};
    int launcher = explainer->tracer.channel;
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    if (descriptors_sweep(0, &launcher, 1, &err) < 0 || tracer_attach(&tracer, init, &err) < 0)
        channel_exit(launcher, &err);
    if (message_send(launcher, TRACER_ATTACHED, NO_PAYLOAD, -1) < 0)
        _exit(1);

    observe_to_end(&refusals, &tracer);
    if (message_expect(launcher, PRINT_REFUSALS, "the job did not run", &err) == 0)
        report(&refusals);
    _exit(0);
}

int explainer_check(const struct explainer *explainer, struct error *err)
{
    const struct profile_text *root = &explainer->policy->filesystem.chroot;
    if (!root->value)
        return 0;
    error_set(err, "--explain compares the job's files with the host's, not with another root's; "
                   "run without it");
    return origin_blame(&root->origin, err);
}

int explainer_start(struct explainer *explainer, pid_t init, struct error *err)
{
    pid_t pid = child_fork(&explainer->tracer, "the tracer", NULL, err);
    if (pid == 0)
        explain(explainer, init);
    if (pid > 0 &&
        message_expect(explainer->tracer.channel, TRACER_ATTACHED, "the tracer ended", err) == 0)
        return 0;
    child_finish(&explainer->tracer);
    return error_context(err, "--explain");
}

void explainer_finish(struct explainer *explainer, const struct error *failure)
{
    if (explainer->tracer.pid && !failure)
        message_send(explainer->tracer.channel, PRINT_REFUSALS, NO_PAYLOAD, -1);
    child_finish(&explainer->tracer);
    if (failure && (failure->kind == ERROR_NOT_FOUND || failure->kind == ERROR_NOT_EXECUTABLE)) {
        struct refusals refusals = refusals_new(explainer);
        observe_failed_start(&refusals);
        report(&refusals);
        fputc('\n', stderr);
    }
}

void explainer_follow_container(const struct explainer *explainer, struct tracer *tracer)
{
    struct refusals refusals = refusals_new(explainer);
    if (!observe_to_end(&refusals, tracer))
        observe_failed_start(&refusals);
    report(&refusals);
}

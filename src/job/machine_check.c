#include "job/machine_check.h"

#include "base/install.h"
#include "base/path.h"
#include "job/launch.h"
#include "job/wording.h"
#include "linux/landlock.h"
#include "policy/podman_settings.h"

#define NEWER_KERNEL(version) "use Linux " version " or later, with landlock in its lsm= list"
#define DELEGATE "log in through systemd, or run `loginctl enable-linger`"

struct checker {
    struct arena *arena;
    const struct policy_context *context;
    struct machine_report report;
};

static void add(struct checker *checker, const char *subject, bool works, const char *how,
                const char *otherwise)
{
    const char *text = text_duplicate(checker->arena, works ? how : otherwise);
    VECTOR_PUSH(checker->arena, &checker->report.lines,
                (struct machine_line){subject, works, text});
}

static int plan_trial(const struct policy_context *context, struct translate_request request,
                      struct translated *plan, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    const char *program = install_program(arena, err);
    if (!program)
        return -1;
    struct profile profile = {0};
    VECTOR_PUSH(arena, &profile.filesystem.read,
                (struct profile_text){.value = program, .origin.key = "the trial job"});
    request.policy = &profile;
    VECTOR_PUSH(arena, &request.command, program);
    return policy_translate(context, request, plan, err);
}

/* Sets jobs up and takes them down again, so that the verdict and the advice are those of `run`. */
static void check_jobs(struct checker *checker)
{
    const struct policy_context *context = checker->context;
    struct translate_request request = {.target = TARGET_OWN};
    struct translated plan;
    struct error err = {0};
    bool works = plan_trial(context, request, &plan, &err) == 0 &&
                 job_try_container(context, &plan, &err) == 0;
    job_word_no_namespaces(&err);
    add(checker, "jobs", works, "namespaces, mounts and seccomp", err.message);
    checker->report.runs_jobs = works;

    int abi = context->machine->host.landlock_abi;
    const char *but = abi < LANDLOCK_ABI_SIGNALS ? "; no Unix sockets, and signals are not confined"
                      : abi < LANDLOCK_ABI_SOCKETS ? "; no Unix sockets"
                                                   : "";
    works = job_choose_landlock(checker->arena, &request, &err) == 0 &&
            plan_trial(context, request, &plan, &err) == 0 &&
            job_try_landlocked(context->runtime, &plan, &err) == 0;
    add(checker, "no namespaces", works,
        text_format(checker->arena, "run --isolation=landlock%s", but), err.message);
}

static void check_kernel(struct checker *checker)
{
    struct host *host = &checker->context->machine->host;
    int abi = host->landlock_abi;
    add(checker, "second wall", abi, text_format(checker->arena, "Landlock ABI %d", abi),
        "mounts alone hold the file rules; " NEWER_KERNEL("5.19"));
    add(checker, "host sockets", abi >= LANDLOCK_ABI_SOCKETS, "Landlock",
        "only those that listen when a job starts are hidden; " NEWER_KERNEL("7.1"));
    add(checker, "limits.memory", host->can_limit(host, "memory"), "a cgroup",
        "no cgroup, so the job's init watches it instead; " DELEGATE);
    add(checker, "limits.cpu", host->can_limit(host, "cpu"), "a cgroup",
        "no cgroup, so it is refused; " DELEGATE ", and add Delegate=cpu to user@.service");
}

static void check_network(struct checker *checker)
{
    const struct translate_request request = {
        .target = TARGET_OWN, .records_network = true, .audits_network = true};
    struct translated plan;
    struct error err = {0};
    bool works = plan_trial(checker->context, request, &plan, &err) == 0 &&
                 job_try_container(checker->context, &plan, &err) == 0;
    add(checker, "[network]", works, "nftables",
        checker->report.runs_jobs ? err.message : "it needs namespaces");
}

static void check_podman(struct checker *checker)
{
    struct arena *arena = checker->arena;
    struct podman_settings settings = podman_settings_read(arena, checker->context->account.home);
    const char *way = text_after(settings.runtime, PACKAGE_NAME) ? "as its runtime" : NULL;
    VECTOR_FOREACH (folder, &settings.hook_folders)
        if (!way && access(path_join(arena, *folder, PACKAGE_NAME ".json"), R_OK) == 0)
            way = "by the hook";
    struct error unknown;
    add(checker, "podman", way, way,
        text_format(arena,
                    "it ignores io.sandlock.profile, as containers.conf sets neither our "
                    "runtime nor our hooks_dir; merge in containers.conf or "
                    "containers-hook.conf from %s",
                    install_data(arena, "engines", &unknown) ?: "hooks/"));

    /* A build's annotations go into its image, and podman runs no precreate hook for it. */
    const char *profile = text_after(settings.runtime, PACKAGE_NAME "@");
    add(checker, "image builds", profile, text_format(arena, "by the profile %s", profile ?: ""),
        "podman build takes no profile from an annotation; link " PACKAGE_NAME
        "@PROFILE to this program, and pass --runtime /PATH/" PACKAGE_NAME "@PROFILE");
}

struct machine_report machine_check(const struct policy_context *context)
{
    struct checker checker = {.arena = context->runtime->arena, .context = context};
    check_jobs(&checker);
    check_kernel(&checker);
    check_network(&checker);
    check_podman(&checker);
    return checker.report;
}

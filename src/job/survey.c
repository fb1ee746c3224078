#include "job/survey.h"

#include "base/install.h"
#include "base/path.h"
#include "job/container.h"
#include "job/landlocked.h"
#include "job/launch.h"
#include "job/wording.h"
#include "linux/landlock.h"
#include "network/pasta.h"
#include "policy/podman_settings.h"

#define NEWER_KERNEL(version) "use Linux " version " or later, with landlock in its lsm= list"
#define DELEGATE "log in through systemd, or run `loginctl enable-linger`"

static struct finding finding(const char *subject, bool works, const char *held, const char *lost)
{
    return (struct finding){.subject = subject, .works = works, .text = works ? held : lost};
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

/* Sets a job up and takes it down again, so that the verdict and the advice are those of `run`. */
static int try_job(const struct policy_context *context, struct error *err)
{
    struct translated plan;
    if (plan_trial(context, (struct translate_request){.target = TARGET_OWN}, &plan, err) < 0)
        return -1;
    return job_try_container(context, &plan, err);
}

static struct finding check_jobs(const struct policy_context *context)
{
    struct error err = {0};
    bool works = try_job(context, &err) == 0;
    job_word_no_namespaces(&err);
    struct finding found = finding("jobs", works, "namespaces, mounts and seccomp",
                                   text_format(context->runtime->arena, "%s", err.message));
    found.essential = true;
    return found;
}

static int try_landlocked_job(const struct policy_context *context, struct error *err)
{
    struct translate_request request = {.target = TARGET_OWN};
    struct translated plan;
    if (job_choose_landlock(context->runtime->arena, &request, err) < 0 ||
        plan_trial(context, request, &plan, err) < 0)
        return -1;
    return job_try_landlocked(context->runtime, &plan, err);
}

static struct finding check_landlocked_jobs(const struct policy_context *context)
{
    struct arena *arena = context->runtime->arena;
    int abi = context->machine->host.landlock_abi;
    const char *but = abi < LANDLOCK_ABI_SIGNALS ? "; no Unix sockets, and signals are not confined"
                      : abi < LANDLOCK_ABI_SOCKETS ? "; no Unix sockets"
                                                   : "";
    struct error err = {0};
    bool works = try_landlocked_job(context, &err) == 0;
    return finding("no namespaces", works, text_format(arena, "run --isolation=landlock%s", but),
                   text_format(arena, "%s", err.message));
}

static struct finding check_landlock(const struct policy_context *context)
{
    int abi = context->machine->host.landlock_abi;
    return finding("second wall", abi, text_format(context->runtime->arena, "Landlock ABI %d", abi),
                   "mounts alone hold the file rules; " NEWER_KERNEL("5.19"));
}

static struct finding check_sockets(const struct policy_context *context)
{
    return finding("host sockets", context->machine->host.landlock_abi >= LANDLOCK_ABI_SOCKETS,
                   "Landlock",
                   "only those that listen when a job starts are hidden; " NEWER_KERNEL("7.1"));
}

static bool has_cgroup(const struct policy_context *context, const char *controller)
{
    struct host *host = &context->machine->host;
    return host->can_limit(host, controller);
}

static struct finding check_memory(const struct policy_context *context)
{
    return finding("limits.memory", has_cgroup(context, "memory"), "a cgroup",
                   "no cgroup, so the job's init watches it instead; " DELEGATE);
}

static struct finding check_cpu(const struct policy_context *context)
{
    return finding("limits.cpu", has_cgroup(context, "cpu"), "a cgroup",
                   "no cgroup, so it is refused; " DELEGATE
                   ", and add Delegate=cpu to user@.service");
}

static struct finding check_network(const struct policy_context *context)
{
    struct arena *arena = context->runtime->arena;
    struct error err = {0};
    bool works = pasta_program_find(arena, &err);
    return finding("[network]", works, "pasta and nftables", text_format(arena, "%s", err.message));
}

static struct finding check_podman(const struct policy_context *context)
{
    struct arena *arena = context->runtime->arena;
    const struct podman_settings settings = podman_settings_read(arena, context->account.home);
    if (text_after(settings.runtime, PACKAGE_NAME))
        return finding("podman", true, "as its runtime", "");
    VECTOR_FOREACH (folder, &settings.hook_folders)
        if (access(path_join(arena, *folder, PACKAGE_NAME ".json"), R_OK) == 0)
            return finding("podman", true, "by the hook", "");

    struct error unknown;
    return finding(
        "podman", false, "",
        text_format(arena,
                    "it ignores io.sandlock.profile, as containers.conf sets neither our "
                    "runtime nor our hooks_dir; merge in containers.conf or "
                    "containers-hook.conf from %s",
                    install_data(arena, "engines", &unknown) ?: "hooks/"));
}

/* A build's annotations go into its image, and podman runs no precreate hook for it. */
static struct finding check_podman_build(const struct policy_context *context)
{
    struct arena *arena = context->runtime->arena;
    const char *runtime = podman_settings_read(arena, context->account.home).runtime;
    const char *profile = text_after(runtime, PACKAGE_NAME "@");
    return finding("image builds", profile, text_format(arena, "by the profile %s", profile ?: ""),
                   "podman build takes no profile from an annotation; link " PACKAGE_NAME
                   "@PROFILE to this program, and pass --runtime /PATH/" PACKAGE_NAME "@PROFILE");
}

findings survey_machine(const struct policy_context *context)
{
    static struct finding (*const checks[])(const struct policy_context *) = {
        check_jobs, check_landlocked_jobs, check_landlock, check_sockets,      check_memory,
        check_cpu,  check_network,         check_podman,   check_podman_build,
    };
    findings found = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(checks); i++)
        VECTOR_PUSH(context->runtime->arena, &found, checks[i](context));
    return found;
}

/* `run` with a profile, a grant or `--` is a job; otherwise it is the OCI command. */
#include <stdio.h>

#include "cli/containers.h"
#include "cli/grant_flags.h"
#include "format/log.h"
#include "job/launch.h"
#include "job/report.h"
#include "job/streams/streams.h"
#include "linux/sealed_exe.h"
#include "policy/effective.h"
#include "workspace/store.h"

#define ISOLATIONS "namespaces|landlock"

struct run_flags {
    const char *isolation;
    string_list profiles;
    const char *profile_file, *workspace, *name, *preserve_fds, *timeout, *report;
    const char *open_ports;
    bool dry_run, explain, audit;
};

static bool names_flag(const char *word, const struct flag *flag)
{
    const char *name = text_after(word, "--");
    const char *rest = name ? text_after(name, flag->name) : NULL;
    if (rest)
        return !*rest || *rest == '=';
    return flag->letter && word[0] == '-' && word[1] == flag->letter;
}

static bool asks_for_job(const struct invocation *invocation, const struct flag *flags)
{
    for (int i = 1; i < invocation->argc; i++) {
        const char *word = invocation->argv[i];
        if (text_equal(word, "--"))
            return true;
        for (const struct flag *flag = flags; flag->name; flag++)
            if (names_flag(word, flag) && !text_equal(flag->name, "preserve-fds"))
                return true;
    }
    return false;
}

static void print_plan(struct arena *arena, const struct account *account,
                       const struct translated *plan)
{
    const struct json *process = json_get(plan->config, "process");
    print_account(arena, account);
    printf("command:");
    JSON_FOREACH (word, json_get(process, "args"))
        printf(" %s", text_printable(arena, word->text));
    printf("\nfolder:  %s\n", text_printable(arena, json_get(process, "cwd")->text));
    if (plan->withheld_variables.count)
        printf("without: %s\n",
               text_printable(arena, text_join(arena, &plan->withheld_variables, " ")));
    printf("\n");
    VECTOR_FOREACH (line, &plan->plan_lines)
        printf("%-6s %-*s%s\n", plan_access_name(line->access), *line->detail ? 32 : 0,
               text_printable(arena, line->path),
               text_printable(arena,
                              text_format(arena, "%s%s", *line->detail ? " " : "", line->detail)));
}

static string_list chosen_profiles(const struct invocation *invocation,
                                   const struct run_flags *given)
{
    struct arena *arena = invocation->arena;
    string_list profiles = {0};
    if (invocation->profile)
        VECTOR_PUSH(arena, &profiles, invocation->profile);
    VECTOR_EXTEND(arena, &profiles, &given->profiles);
    const char *file = given->profile_file;
    if (file)
        VECTOR_PUSH(arena, &profiles,
                    strchr(file, '/') || text_equal(file, "-") ? file
                                                               : text_format(arena, "./%s", file));
    return profiles;
}

/* A job as its command line gives it. */
struct job_request {
    const struct grant_flags *flags;
    string_list profiles;
    const char *workspace;
    bool dry_run;
    struct translate_request request;
    struct job_options options;
};

static int launch_explained(const struct policy_context *context, const struct job_request *job,
                            const struct translated *plan, struct job_outcome *outcome,
                            struct error *err)
{
    struct explainer explainer = {.context = context, .policy = job->request.policy, .plan = plan};
    struct job_options options = job->options;
    options.explainer = &explainer;
    if (explainer_check(&explainer, err) < 0)
        return -1;
    int status = job_launch(context, plan, &options, outcome, err);
    explainer_finish(&explainer, status < 0 ? err : NULL);
    return status;
}

/* The workspace's folder is the workdir, and the job's changes wait with its own by default. */
static int build_on_workspace(const struct policy_context *context, struct job_request *job,
                              struct profile *policy, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    struct workspace *base = workspace_open(arena, context->account.home, job->workspace, err);
    if (!base)
        return -1;
    const struct origin origin = {.key = "--workspace"};
    if (!policy->config.workdir.value)
        policy->config.workdir = (struct profile_text){base->workdir, .origin = origin};
    if (!policy->filesystem.on_exit.value)
        policy->filesystem.on_exit = (struct profile_text){"keep", .origin = origin};
    job->options.base = base;
    job->options.request = &job->request;
    return 0;
}

static void print_notes(const string_list *notes)
{
    VECTOR_FOREACH (note, notes)
        log_note("%s", *note);
}

static int launch(const struct policy_context *context, const struct job_request *job,
                  const struct translated *plan, struct job_outcome *outcome, struct error *err)
{
    if (job->request.explains)
        return launch_explained(context, job, plan, outcome, err);
    int status = job_launch(context, plan, &job->options, outcome, err);
    if (status >= 0 || err->kind != ERROR_NOT_FOUND || plan->landlock_only)
        return status;
    if (plan->program_folder)
        error_append(err, "it is in %s, which is not granted", plan->program_folder);
    return error_advise(err, "a job has only the paths that are granted, and most programs "
                             "need /usr, /bin, /lib and /lib64");
}

static int translate_and_launch(const struct policy_context *context, struct job_request *job,
                                struct job_outcome *outcome, struct error *err)
{
    struct profile *policy = grant_flags_load(job->flags, context, &job->profiles, err);
    job->request.policy = policy;
    struct translated plan;
    if (!policy || (job->workspace && build_on_workspace(context, job, policy, err) < 0) ||
        (job->dry_run ? policy_translate : policy_translate_to_run)(context, job->request, &plan,
                                                                    err) < 0)
        return -1;

    print_notes(&plan.notes);
    if (job->dry_run) {
        print_plan(context->runtime->arena, &context->account, &plan);
        return 0;
    }
    job->options.profiles = effective_profiles(context, &job->request, &plan);
    int status = launch(context, job, &plan, outcome, err);
    if (job->request.audits_network && outcome->network.allowed)
        network_tell_needed(context->runtime->arena, &outcome->network);
    if (status > 0 && outcome->ending == ENDING_EXIT)
        print_notes(&plan.notes_on_failure);
    return status;
}

static int choose_isolation(struct arena *arena, const struct run_flags *given,
                            struct translate_request *request, struct error *err)
{
    int landlock = argument_choose("isolation", given->isolation, ISOLATIONS, err);
    if (landlock == 0 && given->open_ports)
        return error_of_kind(err, ERROR_USAGE,
                             "--open-ports: is only for --isolation=landlock; an ordinary job has "
                             "its own loopback, and --net-allow");
    if (landlock <= 0)
        return landlock;
    if (given->open_ports &&
        port_ranges_parse(arena, given->open_ports, &request->open_ports, err) < 0) {
        err->kind = ERROR_USAGE;
        return error_context(err, "--open-ports");
    }
    if (given->name)
        return error_of_kind(err, ERROR_USAGE,
                             "--name: with --isolation=landlock the job is no container, so no "
                             "command could find it; signal this process instead");
    if (given->explain)
        return error_of_kind(err, ERROR_USAGE,
                             "--explain: reads the job's mounts, which --isolation=landlock lacks; "
                             "use it where there are namespaces, or use `learn`");
    if (given->audit)
        return error_of_kind(err, ERROR_USAGE,
                             "--net-audit: with --isolation=landlock a job has no network; use it "
                             "where there are namespaces, or use `learn`");
    return job_choose_landlock(arena, request, err);
}

static int read_job_request(struct invocation *invocation, const struct run_flags *given,
                            struct job_request *job, struct error *err)
{
    const struct syntax syntax = {"[-- COMMAND...]", 0, SIZE_MAX, job->flags->table,
                                  .flags_first = true};
    struct job_options *options = &job->options;
    if (arguments_parse(invocation, &syntax, &job->request.command, err) < 0 ||
        argument_to_uint("preserve-fds", given->preserve_fds, 0, PRESERVED_LIMIT,
                         &options->preserve_fds, err) < 0 ||
        argument_to_uint("timeout", given->timeout, 1, INT32_MAX, &options->timeout, err) < 0)
        return -1;
    if (invocation->learn || invocation->explain)
        return error_of_kind(err, ERROR_USAGE,
                             "before `run`, --learn and --explain are for a container; for a "
                             "command, use `learn` or `run --explain`");
    if (given->profiles.count && given->profile_file)
        return error_of_kind(err, ERROR_USAGE,
                             "--profile-file: to add up several profiles, give each with -p");
    job->request.preserved_descriptors = options->preserve_fds;
    job->profiles = chosen_profiles(invocation, given);
    job->workspace = given->workspace;
    job->dry_run = given->dry_run;
    job->request.explains = given->explain;
    job->request.audits_network = given->audit;
    job->request.records_network = given->explain || given->audit || given->report;
    options->tells_blocked = given->explain || given->audit;
    job->request.terminal = streams_find_terminal(invocation->arena);
    options->name = given->name;
    return choose_isolation(invocation->arena, given, &job->request, err);
}

static int run_job(struct invocation *invocation, const struct grant_flags *flags,
                   const struct run_flags *given, struct error *err)
{
    struct job_request job = {.flags = flags, .request = {.target = TARGET_OWN}};
    struct policy_context context;
    if (read_job_request(invocation, given, &job, err) < 0 ||
        (!given->dry_run && !job.request.landlock_only &&
         sealed_exe_ensure(invocation->whole_argv, err) < 0) ||
        policy_begin(&context, &invocation->runtime, ACCOUNT_FOR_USER, err) < 0)
        return -1;

    struct job_outcome outcome = {.reported = given->report && !given->dry_run};
    struct report report;
    if (given->report &&
        report_begin(&report, invocation->arena, &context.machine->host, given->report, err) < 0)
        return -1;
    if (outcome.reported && report_remove_earlier(&report, err) < 0)
        return -1;
    int status = translate_and_launch(&context, &job, &outcome, err);
    return outcome.reported ? report_finish(&report, &outcome, status, err) : status;
}

int command_run(struct invocation *invocation, struct error *err)
{
    struct run_flags given = {0};
    const struct flag own[] = {
        {"profile", 'p', "PROFILE", "a name, a path, or - for standard input; several add up",
         .values = &given.profiles},
        {"profile-file", 0, "FILE", "the same, with a path", .value = &given.profile_file},
        {"isolation", 0, ISOLATIONS, "landlock is weaker, but needs no namespaces",
         .value = &given.isolation},
        {"dry-run", 0, NULL, "show what the job would see, and run nothing", .on = &given.dry_run},
        {"workspace", 0, "WORKSPACE", "start from these kept changes, and add to them",
         .value = &given.workspace},
        {"name", 0, "NEW-ID", "the job's id for `list`, `kill` and `exec`", .value = &given.name},
        {"timeout", 't', "SECONDS", "end the job after this time, and exit 124",
         .value = &given.timeout},
        {"report", 0, "FILE", "write how the job ended here, as JSON", .value = &given.report},
        {"open-ports", 0, "PORTS", "with landlock, allow TCP on these ports of any address",
         .value = &given.open_ports},
        {"explain", 0, NULL, "list afterwards what the job was refused", .on = &given.explain},
        {"net-audit", 0, NULL, "let the job reach any host, and print the rules that it needed",
         .on = &given.audit},
        {"preserve-fds", 0, "N", "pass on N more descriptors, from 3 up",
         .value = &given.preserve_fds},
        {0},
    };
    struct grant_flags flags = grant_flags_new(invocation->arena, own);
    if (!invocation->described && !asks_for_job(invocation, flags.table))
        return command_run_bundle(invocation, err);
    invocation->is_job = true;
    return run_job(invocation, &flags, &given, err);
}

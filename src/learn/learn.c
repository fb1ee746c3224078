#include "learn/learn.h"

#include <sys/stat.h>

#include "base/path.h"
#include "format/log.h"
#include "learn/destinations.h"
#include "learn/grants.h"
#include "learn/measure.h"
#include "trace/command.h"

enum {
    SHORTEST_SECRET = 8
};

struct observation {
    struct arena *arena;
    const struct host *host;
    const struct learn_options *options;
    const struct container_view *view; /* NULL for a command on the host */
    bool skips_network;
    struct host_tree tree;
    struct folding folding;
    struct file_observer *files;
    struct socket_observer sockets;
    struct measure measure;
    string_list refusable; /* the calls that a job is refused by default */
    string_list refusable_made;
};

static int take_prefixes(struct observation *seen, struct error *err)
{
    VECTOR_FOREACH (prefix, &seen->options->prefixes) {
        const char *path = path_absolute(seen->arena, seen->host->directory ?: "/", *prefix);
        struct resolution at = path_resolve_live(seen->arena, getpid(), path);
        if (!S_ISDIR(at.file.type))
            return error_of_kind(err, ERROR_USAGE, "--collapse-prefix: %s is not a folder", path);
        if (!host_tree_may_fold(seen->arena, &seen->tree, at.path))
            return error_of_kind(err, ERROR_USAGE,
                                 "--collapse-prefix: nothing is folded into %s: %s; leave it out, "
                                 "or grant it yourself",
                                 at.path,
                                 host_tree_objection(seen->arena, &seen->tree, at.path)
                                     ?: "it holds more than a job should see");
        VECTOR_PUSH(seen->arena, &seen->folding.prefixes, at.path);
    }
    return 0;
}

static struct watched_command plan_command(struct observation *seen)
{
    struct arena *arena = seen->arena;
    struct watched_command command = {
        .args = seen->options->command,
        .env = seen->host->environment,
        .timeout = seen->options->timeout,
        .output_to_stderr = seen->options->output_to_stderr,
        /* A job lacks these too, and what goes through a ring cannot be seen. */
        .absent_calls = syscalls_refused_with(arena, ENOSYS),
    };
    file_calls_list(arena, &command.calls);
    socket_calls_list(arena, &command.calls);
    seen->refusable = syscalls_refused_with(arena, EPERM);
    VECTOR_PUSH(arena, &seen->refusable, "personality");
    VECTOR_FOREACH (name, &seen->refusable)
        VECTOR_PUSH(arena, &command.calls, (struct watched_call){.name = *name});
    VECTOR_PUSH(arena, &command.calls, (struct watched_call){"clone", .only_with = CLONE_NEWUSER});
    VECTOR_PUSH(arena, &command.calls, (struct watched_call){"clone", .only_with = CLONE_UNTRACED});
    VECTOR_PUSH(arena, &seen->refusable, "clone");
    return command;
}

static void observe_call(struct observation *seen, struct task *task)
{
    const char *name = call_starts_leak_check(&task->call) ? "ptrace" : task->call.name;
    if (file_observe(seen->files, task) || socket_observe_call(&seen->sockets, task))
        return;
    bool only_asks = text_equal(name, "personality") && (uint32_t)task->call.args[0] == UINT32_MAX;
    if (!only_asks && string_list_has(&seen->refusable, name) &&
        !string_list_has(&seen->refusable_made, name))
        VECTOR_PUSH(seen->arena, &seen->refusable_made, name);
}

/* Returns the command's wait status. */
static int observe_to_end(struct observation *seen, struct watched_command *command)
{
    for (;;) {
        struct trace_event event = watched_next(command);
        if (event.kind == TRACE_CALL)
            observe_call(seen, event.task);
        else if (event.kind == TRACE_RESULT)
            socket_observe_result(&seen->sockets, event.task);
        else if (event.kind == TRACE_NEW_TASK)
            measure_new_task(&seen->measure, &command->tracer);
        else if (event.kind == TRACE_ENDING)
            measure_ending(&seen->measure, event.task);
        else if (event.kind == TRACE_INTERRUPTED)
            measure_sample(&seen->measure, &command->tracer, &seen->files->record.scratch);
        else if (event.kind == TRACE_ALL_GONE ||
                 (event.kind == TRACE_ENDED && event.task->id == command->child.pid))
            return event.status;
    }
}

static struct observation *observation_new(struct arena *arena, const struct host *host,
                                           const struct learn_options *options)
{
    struct file_observer *files = file_observer_new(arena);
    struct observation *seen = ARENA_NEW(arena, struct observation);
    *seen = (struct observation){
        .arena = arena,
        .host = host,
        .options = options,
        .tree = host_tree_new(arena, host),
        .folding.least = options->collapse,
        .files = files,
        .sockets = {.arena = arena, .files = files},
        .measure = {.processes = 1, .soft_descriptor_limit = host->open_files.rlim_cur},
    };
    return seen;
}

/* No filter of ours selects the calls, so each stops the task. */
struct observation *learn_follow_container(const struct container_view *view, bool with_network,
                                           struct tracer *tracer)
{
    static const struct learn_options none;
    struct observation *seen = observation_new(tracer->arena, &view->host, &none);
    seen->view = view;
    seen->skips_network = !with_network;
    const watched_calls calls = plan_command(seen).calls;
    for (struct trace_event event; (event = tracer_next(tracer)).kind != TRACE_ALL_GONE;) {
        /* Until the program runs, the calls are our own. */
        if (event.kind == TRACE_EXECUTED && !tracer->every_call)
            file_observe_execution(seen->files, event.task);
        tracer->every_call |= event.kind == TRACE_EXECUTED;
        if (event.kind == TRACE_CALL &&
            (event.task->every_call || watched_calls_have(&calls, &event.task->call)))
            observe_call(seen, event.task);
        else if (event.kind == TRACE_RESULT)
            socket_observe_result(&seen->sockets, event.task);
    }
    return seen;
}

int learn_watch(const struct policy_context *context, const struct learn_options *options,
                struct observation **seen, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    *seen = observation_new(arena, &context->machine->host, options);
    if (take_prefixes(*seen, err) < 0)
        return -1;

    log_warning("running %s UNCONFINED, with all your rights, to see what it uses",
                options->command.items[0]);
    struct watched_command command = plan_command(*seen);
    if (watched_start(arena, &command, err) < 0)
        return -1;
    return watched_finish(&command, observe_to_end(*seen, &command), err);
}

/* Finds a variable whose value is in `word`, and may be a token. Paths are no secrets. */
static const char *variable_in(struct arena *arena, const string_list *environment,
                               const char *word)
{
    VECTOR_FOREACH (entry, environment) {
        const char *value = strchr(*entry, '=');
        if (value && value[1] != '/' && strlen(value + 1) >= SHORTEST_SECRET &&
            !text_after(*entry, "_=") && strstr(word, value + 1))
            return text_copy(arena, *entry, (size_t)(value - *entry));
    }
    return NULL;
}

/* An argument is text, and stays as it was given. */
static void learn_argument(const struct observation *seen, struct learned *learned,
                           const char *word)
{
    const char *directory = seen->tree.directory;
    if (directory && host_tree_relative(&seen->tree, directory) && strstr(word, directory))
        learned_note(
            learned,
            "program.args names %s; make that relative, to run the profile in another checkout",
            directory);
    learned_add(learned, "program.args", word);
}

static void learn_command(const struct observation *seen, struct learned *learned, enum start start)
{
    const string_list *words = &seen->options->command;
    VECTOR_FOREACH (word, words) {
        const char *variable = variable_in(seen->arena, &seen->host->environment, *word);
        if (!variable && utf8_is_valid(*word, strlen(*word)))
            continue;
        learned_note(learned,
                     "the command is left out of the profile, as it %s%s; give it after `--`",
                     variable ? "holds the value of $" : "is not UTF-8", variable ?: "");
        return;
    }
    const char *program = words->items[0];
    const char *relative =
        *program == '/' && start != START_ABSENT ? host_tree_relative(&seen->tree, program) : NULL;
    learned_add(learned, "program.exec",
                relative ? text_format(seen->arena, "./%s", relative) : program);
    for (size_t i = 1; i < words->count; i++)
        learn_argument(seen, learned, words->items[i]);
}

static struct learned conclude(struct observation *seen, const struct profile *given, bool is_new)
{
    struct learned learned = {
        .arena = seen->arena,
        .home = seen->host->home,
        .given = given,
    };
    enum start start = grants_learn(&learned, &seen->tree, &seen->files->record, &seen->folding);
    /* program.cwd binds every later run, so it is added to a given profile only if it is needed. */
    bool is_needed = start == START_ON_THE_WAY && seen->files->used_directory;
    if (is_new ? start != START_ABSENT : is_needed && !given->program.cwd.value)
        learned_add(&learned, "program.cwd",
                    grants_spell(&learned, &seen->tree, seen->tree.directory));
    if (!seen->skips_network)
        destinations_learn(&learned, &seen->sockets);
    /* A container has its command and its limits from the engine. */
    if (is_new && !seen->view)
        learn_command(seen, &learned, start);
    if (!seen->view)
        measure_learn(&seen->measure, &learned, is_new);

    VECTOR_FOREACH (name, &seen->refusable_made)
        learned_need_call(&learned, *name);
    if (string_list_has(&seen->refusable_made, "ptrace"))
        learned_note(&learned, "the command tried to trace a process, which fails while it is "
                               "watched itself; `run --explain` has the same limit");
    if (seen->files->memory_denied)
        learned_note(&learned, "a process hid its memory, so what it opened is missing here");
    string_list_sort(&learned.notes);
    return learned;
}

int learn_conclude(struct observation *seen, const struct profile *given, bool is_new,
                   struct learned *learned, struct error *err)
{
    if (seen->view && container_view_switch(seen->view->root, err) < 0)
        return -1;
    *learned = conclude(seen, given, is_new);
    return seen->view ? container_view_switch(seen->view->hosts_root, err) : 0;
}

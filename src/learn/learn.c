#include "learn/learn.h"

#include <sys/stat.h>

#include "base/path.h"
#include "format/log.h"
#include "learn/command.h"
#include "learn/destinations.h"
#include "learn/grants.h"
#include "learn/measure.h"

enum {
    SHORTEST_SECRET = 8
};

struct observation {
    struct arena *arena;
    const struct host *host;
    const struct learn_options *options;
    struct terrain terrain;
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
        struct resolution at = terrain_resolve(seen->arena, getpid(), path);
        if (!S_ISDIR(at.file.type))
            return error_of_kind(err, ERROR_USAGE, "--collapse-prefix: %s is not a folder", path);
        if (!terrain_may_fold(seen->arena, &seen->terrain, at.path))
            return error_of_kind(err, ERROR_USAGE,
                                 "--collapse-prefix: nothing is folded into %s: %s; leave it out, "
                                 "or grant it yourself",
                                 at.path,
                                 terrain_objection(seen->arena, &seen->terrain, at.path)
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
        .frees_output = seen->options->frees_output,
        /* A job lacks these too, and what goes through a ring cannot be seen. */
        .absent_calls = syscalls_refused_with(arena, ENOSYS),
    };
    file_calls_list(arena, &command.calls);
    socket_calls_list(arena, &command.calls);
    seen->refusable = syscalls_refused_with(arena, EPERM);
    VECTOR_PUSH(arena, &seen->refusable, "personality");
    VECTOR_FOREACH (name, &seen->refusable)
        VECTOR_PUSH(arena, &command.calls, (struct watched_call){.name = *name});
    return command;
}

static void observe_call(struct observation *seen, struct task *task)
{
    const char *name = task->call.name;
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
        else if (event.kind == TRACE_BORN)
            measure_birth(&seen->measure, &command->tracer);
        else if (event.kind == TRACE_ENDING)
            measure_ending(&seen->measure, event.task);
        else if (event.kind == TRACE_INTERRUPTED)
            measure_sample(&seen->measure, &command->tracer, &seen->files->record.scratch);
        else if (event.kind == TRACE_ALL_GONE ||
                 (event.kind == TRACE_ENDED && event.task->id == command->pid))
            return event.status;
    }
}

int learn_watch(const struct policy_context *context, const struct learn_options *options,
                struct observation **seen, struct error *err)
{
    struct arena *arena = context->runtime->arena;
    const struct host *host = &context->machine->host;
    struct file_observer *files = file_observer_new(arena);
    *seen = ARENA_NEW(arena, struct observation);
    **seen = (struct observation){
        .arena = arena,
        .host = host,
        .options = options,
        .terrain = terrain_new(arena, host),
        .folding.least = options->collapse,
        .files = files,
        .sockets = {.arena = arena, .files = files},
        .measure = {.processes = 1, .soft_descriptor_limit = host->open_files.rlim_cur},
    };
    if (take_prefixes(*seen, err) < 0)
        return -1;

    log_warning("running %s UNCONFINED, with all your rights, to see what it uses",
                options->command.items[0]);
    struct watched_command command = plan_command(*seen);
    if (watched_start(arena, &command, err) < 0)
        return -1;
    return watched_finish(&command, observe_to_end(*seen, &command), err);
}

/* The shell may have put a token on the command line. Paths are what a profile is made of. */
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
static void learn_argument(const struct observation *seen, struct lesson *lesson, const char *word)
{
    const char *directory = seen->terrain.directory;
    if (directory && terrain_relative(&seen->terrain, directory) && strstr(word, directory))
        lesson_note(
            lesson,
            "program.args names %s; make that relative, to run the profile in another checkout",
            directory);
    lesson_add(lesson, "program.args", word);
}

static void learn_command(const struct observation *seen, struct lesson *lesson, enum start start)
{
    const string_list *words = &seen->options->command;
    VECTOR_FOREACH (word, words) {
        const char *variable = variable_in(seen->arena, &seen->host->environment, *word);
        if (!variable && utf8_is_valid(*word, strlen(*word)))
            continue;
        lesson_note(lesson,
                    "the command is left out of the profile, as it %s%s; give it after `--`",
                    variable ? "holds the value of $" : "is not UTF-8", variable ?: "");
        return;
    }
    const char *program = words->items[0];
    const char *relative =
        *program == '/' && start != START_ABSENT ? terrain_relative(&seen->terrain, program) : NULL;
    lesson_add(lesson, "program.exec",
               relative ? text_format(seen->arena, "./%s", relative) : program);
    for (size_t i = 1; i < words->count; i++)
        learn_argument(seen, lesson, words->items[i]);
}

struct lesson learn_conclude(struct observation *seen, const struct profile *given)
{
    struct lesson lesson = {
        .arena = seen->arena,
        .home = seen->host->home,
        .given = given ?: ARENA_NEW(seen->arena, struct profile),
    };
    enum start start = grants_learn(&lesson, &seen->terrain, &seen->files->record, &seen->folding);
    /* Every later run would start there too, so a given profile gets it only out of need. */
    bool is_needed = start == START_ON_THE_WAY && seen->files->used_directory;
    if (given ? is_needed && !given->program.cwd.value : start != START_ABSENT)
        lesson_add(&lesson, "program.cwd",
                   grants_spell(&lesson, &seen->terrain, seen->terrain.directory));
    if (!given)
        learn_command(seen, &lesson, start);
    destinations_learn(&lesson, &seen->sockets);
    measure_learn(&seen->measure, &lesson, !given);

    VECTOR_FOREACH (name, &seen->refusable_made)
        lesson_need_call(&lesson, *name);
    if (string_list_has(&seen->refusable_made, "ptrace"))
        lesson_note(&lesson, "the command tried to trace a process, which fails while it is "
                             "watched itself; `run --explain` has the same limit");
    if (seen->files->was_shut_out)
        lesson_note(&lesson, "a process hid its memory, so what it opened is missing here");
    string_list_sort(&lesson.notes);
    return lesson;
}

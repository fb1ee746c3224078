#include "network/interceptor.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "linux/channel.h"

enum {
    TEXT_SIZE = 600,
};

/* An empty text stands for NULL. A warning has only its cause. */
struct entry {
    char destination[TEXT_SIZE], rule[TEXT_SIZE], cause[TEXT_SIZE];
    uint64_t count, sent, received;
    bool is_allowed, is_request;
};

/* Returns an errno. A runtime waits for its hook's output to close, and a terminal signals groups.
 */
static int spawn(const char *program, char *const *args, int channel)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !code; fd++)
        code = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
    code = code ?: posix_spawn(&(pid_t){0}, program, &actions, &attributes, args, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

int interceptor_start(struct arena *arena, char *const *args, struct error *err)
{
    const char *own = link_read(arena, AT_FDCWD, "/proc/self/exe");
    if (!own)
        return error_errno(err, "find sandlock-http");
    const char *program = path_join(arena, path_parent(arena, own), "sandlock-http");
    string_list words = {0};
    VECTOR_PUSH(arena, &words, path_name(program));
    for (; *args; args++)
        VECTOR_PUSH(arena, &words, *args);
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (channel_open(&ours, &theirs, err) < 0)
        return -1;
    errno = spawn(program, (char *const *)words.items, theirs);
    return errno ? error_errno(err, "run %s", program) : take_fd(&ours);
}

static void send_entry(int channel, const struct use *use, bool is_allowed)
{
    struct entry entry = {.count = use->count,
                          .sent = use->sent,
                          .received = use->received,
                          .is_allowed = is_allowed,
                          .is_request = use->is_request};
    snprintf(entry.destination, TEXT_SIZE, "%s", use->destination ?: "");
    snprintf(entry.rule, TEXT_SIZE, "%s", use->rule ?: "");
    snprintf(entry.cause, TEXT_SIZE, "%s", use->cause ?: "");
    message_send(channel, INTERCEPTOR_ENTRY, PAYLOAD(&entry), -1);
}

void interceptor_send_record(int channel, const struct record *record)
{
    VECTOR_FOREACH (use, &record->allowed.all)
        send_entry(channel, *use, true);
    VECTOR_FOREACH (use, &record->blocked.all)
        send_entry(channel, *use, false);
    VECTOR_FOREACH (warning, &record->warnings)
        send_entry(channel, &(struct use){.cause = *warning}, false);
    message_send(channel, INTERCEPTOR_FINISH, NO_PAYLOAD, -1);
}

static const char *text_of(struct arena *arena, const char text[TEXT_SIZE])
{
    return *text ? text_printable(arena, text_copy(arena, text, strnlen(text, TEXT_SIZE))) : NULL;
}

bool interceptor_take_record(int channel, struct record *record)
{
    message_send(channel, INTERCEPTOR_FINISH, NO_PAYLOAD, -1);
    struct entry entry;
    struct error gone;
    int kind = 0;
    while ((kind = message_receive(channel, PAYLOAD(&entry), NULL, "", &gone)) ==
           INTERCEPTOR_ENTRY) {
        AUTO_ARENA struct arena arena = {0};
        const struct use use = {text_of(&arena, entry.destination),
                                text_of(&arena, entry.rule),
                                text_of(&arena, entry.cause),
                                entry.count,
                                entry.sent,
                                entry.received,
                                entry.is_request};
        if (use.destination)
            record_add(record, entry.is_allowed ? &record->allowed : &record->blocked, use);
        else if (use.cause)
            record_warn(record, use.cause);
    }
    return kind == INTERCEPTOR_FINISH;
}

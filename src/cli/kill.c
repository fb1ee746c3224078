#include <signal.h>
#include <strings.h>

#include "cli/containers.h"

/* Such as "RTMIN+3", which tells systemd to halt. */
static int real_time_signal(const char *name)
{
    uint64_t offset = 0;
    bool from_lowest = strncasecmp(name, "RTMIN", 5) == 0;
    if (!from_lowest && strncasecmp(name, "RTMAX", 5) != 0)
        return -1;
    if (name[5] && (name[5] != (from_lowest ? '+' : '-') ||
                    !text_to_uint(name + 6, (uint64_t)(SIGRTMAX - SIGRTMIN), &offset)))
        return -1;
    return from_lowest ? SIGRTMIN + (int)offset : SIGRTMAX - (int)offset;
}

static int parse_signal(const char *text, struct error *err)
{
    uint64_t number = 0;
    if (text_to_uint(text, (uint64_t)SIGRTMAX, &number))
        return (int)number;
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int signal = 1; signal < SIGRTMIN; signal++)
        if (sigabbrev_np(signal) && strcasecmp(name, sigabbrev_np(signal)) == 0)
            return signal;
    int signal = strcasecmp(name, "IO") == 0 ? SIGIO : real_time_signal(name);
    if (signal < 0)
        return error_of_kind(err, ERROR_USAGE,
                             "\"%s\" is not a signal; use a name such as TERM, or a number", text);
    return signal;
}

int command_kill(struct invocation *invocation, struct error *err)
{
    bool all = false;
    const struct flag flags[] = {
        {"all", 'a', NULL, "signal every process in the container", .on = &all},
        {0},
    };
    string_list operands;
    if (arguments_parse(invocation, &(struct syntax){"ID [SIGNAL]", 1, 2, .flags = flags},
                        &operands, err) < 0)
        return -1;
    int signal = operands.count > 1 ? parse_signal(operands.items[1], err) : SIGTERM;
    struct container *container =
        signal < 0 ? NULL : container_open(&invocation->runtime, operands.items[0], err);
    return container ? container_kill(container, signal, all, err) : -1;
}

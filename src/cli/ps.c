#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "cli/containers.h"

enum {
    COMMAND_LINE_LIMIT = 1024 * 1024
};

static void print_process(pid_t pid)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer line;
    struct error ignored;
    if (file_read(&arena, AT_FDCWD, text_format(&arena, "/proc/%d/cmdline", pid),
                  COMMAND_LINE_LIMIT, &line, &ignored) < 0)
        line = (struct buffer){.data = "?"};
    while (line.length > 0 && line.data[line.length - 1] == '\0')
        line.length--;
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] == '\0')
            line.data[i] = ' ';
    printf("%-8d %s\n", pid, text_printable(&arena, line.data));
}

int command_ps(struct invocation *invocation, struct error *err)
{
    const char *format = NULL;
    const struct flag flags[] = {
        FORMAT_FLAG(&format),
        {0},
    };
    const struct syntax syntax = {"ID", 1, SIZE_MAX, flags, .flags_first = true};
    string_list operands;
    if (arguments_parse(invocation, &syntax, &operands, err) < 0)
        return -1;
    if (operands.count > 1)
        return error_set(err,
                         "options for ps(1), such as %s after the id, are not supported; get the "
                         "pids with `" PACKAGE_NAME " ps --format json ID`, and give them to ps -p",
                         operands.items[1]);
    const struct container *container =
        container_open(&invocation->runtime, operands.items[0], err);
    int json = container ? wants_json(format, err) : -1;
    pid_list pids;
    if (json < 0 || container_list_processes(container, &pids, err) < 0)
        return -1;

    if (json) {
        struct json *numbers = json_array(invocation->arena);
        VECTOR_FOREACH (pid, &pids)
            json_append(numbers, json_int(invocation->arena, *pid));
        print_json(numbers, JSON_COMPACT);
        return 0;
    }
    printf("%-8s %s\n", "PID", "CMD");
    VECTOR_FOREACH (pid, &pids)
        print_process(*pid);
    return 0;
}

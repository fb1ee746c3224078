#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/map.h"
#include "base/subprocess.h"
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

static string_list columns_of(struct arena *arena, const char *line)
{
    string_list columns = {0}, pieces = text_split(arena, line, ' ');
    VECTOR_FOREACH (piece, &pieces)
        if (**piece)
            VECTOR_PUSH(arena, &columns, *piece);
    return columns;
}

/* Runs ps(1) with the operands after the id, and keeps its heading and the container's lines. */
static int print_with_ps(struct arena *arena, string_list operands, const pid_list *pids,
                         struct error *err)
{
    struct buffer output = {0};
    operands.items[0] = "ps";
    const struct subprocess ps = {"ps", operands.items, .output = &output, .arena = arena};
    if (subprocess_run(&ps, err) < 0)
        return -1;
    const char *heading = strsep(&output.data, "\n");
    string_list names = columns_of(arena, heading);
    size_t column = 0;
    while (column < names.count && !text_equal(names.items[column], "PID"))
        column++;
    if (column == names.count)
        return error_set(err, "ps printed no column PID, by which the container's lines are known");

    struct map wanted = {0};
    VECTOR_FOREACH (pid, pids)
        map_add(arena, &wanted, text_format(arena, "%d", *pid));
    puts(heading);
    for (const char *line; (line = strsep(&output.data, "\n"));) {
        string_list values = columns_of(arena, line);
        if (column < values.count && map_get(&wanted, values.items[column]))
            puts(text_printable(arena, line));
    }
    return 0;
}

int command_ps(struct invocation *invocation, struct error *err)
{
    const char *format = NULL;
    const struct flag flags[] = {
        FORMAT_FLAG(&format),
        {0},
    };
    const struct syntax syntax = {"ID [OPTION...]", 1, SIZE_MAX, flags, .flags_first = true};
    string_list operands;
    if (arguments_parse(invocation, &syntax, &operands, err) < 0)
        return -1;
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
    if (operands.count > 1)
        return print_with_ps(invocation->arena, operands, &pids, err);
    printf("%-8s %s\n", "PID", "CMD");
    VECTOR_FOREACH (pid, &pids)
        print_process(*pid);
    return 0;
}

#include <stdio.h>

#include "cli/containers.h"
#include "format/log.h"

static const struct {
    const char *heading, *key;
} columns[] = {
    {"ID", "id"},         {"PID", "pid"},         {"STATUS", "status"},
    {"BUNDLE", "bundle"}, {"CREATED", "created"}, {"OWNER", "owner"},
};

/* The column's heading if `state` is NULL. */
static const char *cell(struct arena *arena, const struct json *state, size_t column)
{
    return state ? text_printable(arena, json_get(state, columns[column].key)->text)
                 : columns[column].heading;
}

static void print_row(struct arena *arena, const struct json *state, const size_t *widths)
{
    for (size_t i = 0; i + 1 < ARRAY_LENGTH(columns); i++)
        printf("%-*s   ", (int)widths[i], cell(arena, state, i));
    puts(cell(arena, state, ARRAY_LENGTH(columns) - 1));
}

static void print_table(struct arena *arena, const struct json *states)
{
    size_t widths[ARRAY_LENGTH(columns)];
    for (size_t i = 0; i < ARRAY_LENGTH(columns); i++) {
        widths[i] = strlen(columns[i].heading);
        JSON_FOREACH (state, states) {
            size_t width = strlen(cell(arena, state, i));
            widths[i] = width > widths[i] ? width : widths[i];
        }
    }
    print_row(arena, NULL, widths);
    JSON_FOREACH (state, states)
        print_row(arena, state, widths);
}

/* Only the state is kept: fresh memory for each record would take longer than reading it. */
static struct json *read_state(const struct runtime *runtime, const char *id, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct runtime reader = *runtime;
    reader.arena = &arena;
    struct container *container = container_open(&reader, id, err);
    if (!container)
        return NULL;
    const char *text = json_format(&arena, container_state(container), JSON_COMPACT);
    container_close(container);
    return json_parse(runtime->arena, id, text, strlen(text), err);
}

/* A container that is deleted meanwhile, or is damaged, does not hide the others. */
static struct json *gather_states(const struct runtime *runtime, const string_list *ids)
{
    struct json *states = json_array(runtime->arena);
    VECTOR_FOREACH (id, ids) {
        struct error err = {0};
        struct json *state = read_state(runtime, *id, &err);
        if (state)
            json_append(states, state);
        else if (err.code != ENOENT)
            log_warning("%s", err.message);
    }
    return states;
}

int command_list(struct invocation *invocation, struct error *err)
{
    const char *format = NULL;
    bool quiet = false;
    const struct flag flags[] = {
        FORMAT_FLAG(&format),
        {"quiet", 'q', NULL, "show only the ids", .on = &quiet},
        {0},
    };
    string_list ids;
    if (arguments_parse_flags(invocation, flags, err) < 0)
        return -1;
    int json = wants_json(format, err);
    if (json < 0 || runtime_list(&invocation->runtime, &ids, err) < 0)
        return -1;

    if (quiet) {
        VECTOR_FOREACH (id, &ids)
            puts(*id);
    } else if (json) {
        print_json(gather_states(&invocation->runtime, &ids), JSON_COMPACT);
    } else {
        print_table(invocation->arena, gather_states(&invocation->runtime, &ids));
    }
    return 0;
}

/* `inspect`: the policy that a job or container runs under. */
#include <stdio.h>

#include "cli/containers.h"
#include "format/json_reader.h"
#include "format/toml.h"
#include "network/client.h"

static struct json *toml_as_json(struct arena *arena, const struct toml *value)
{
    if (value->type == TOML_INTEGER || value->type == TOML_BOOLEAN)
        return json_new(arena, value->type == TOML_INTEGER ? JSON_NUMBER : JSON_BOOL, value->text);
    if (value->type != TOML_TABLE && value->type != TOML_ARRAY)
        return json_string(arena, value->text);

    struct json *container = value->type == TOML_TABLE ? json_object(arena) : json_array(arena);
    TOML_FOREACH (item, value)
        json_add(container, item->key, toml_as_json(arena, item));
    return container;
}

static const char *text_of(struct arena *arena, const struct json *profile, struct error *err)
{
    struct json_reader reader = {.arena = arena, .err = err};
    const char *problem = json_read_string(&reader, profile, "problem");
    if (problem) {
        error_set(err, "this policy cannot be written as a profile: %s", problem);
        return NULL;
    }
    const char *text = json_need_string(&reader, profile, "text");
    return reader.failed ? NULL : text;
}

static int print_as_toml(struct arena *arena, const struct json *profiles, struct error *err)
{
    if (!json_first(profiles))
        return error_set(err, "this container runs under no profile");
    if (profiles->count > 1)
        return error_set(err, "this container runs under two profiles; without --toml, both show");
    const char *text = text_of(arena, json_first(profiles), err);
    if (text)
        fputs(text, stdout);
    return text ? 0 : -1;
}

static int print_as_json(struct arena *arena, const struct container *container,
                         const struct json *profiles, struct json *ports, struct error *err)
{
    struct json *document = container_state(container);
    json_remove(document, "annotations");
    json_add(document, "ports", ports);
    struct json *list = json_add(document, "profiles", json_array(arena));
    JSON_FOREACH (profile, profiles) {
        const char *text = text_of(arena, profile, err);
        const struct toml *sections =
            text ? toml_parse(arena, "the stored profile", text, strlen(text), err) : NULL;
        if (!sections)
            return -1;
        struct json *entry = json_append(list, toml_as_json(arena, sections));
        if (json_get(profile, "file"))
            json_add(entry, "file", json_copy(arena, json_get(profile, "file")));
    }
    print_json(document, JSON_INDENTED);
    return 0;
}

int command_inspect(struct invocation *invocation, struct error *err)
{
    bool as_toml = false;
    const struct flag flags[] = {
        {"toml", 0, NULL, "print it as a profile that can be run again", .on = &as_toml},
        {0},
    };
    struct container *container = open_named_container(invocation, flags, err);
    struct json *profiles = NULL;
    if (!container || container_caller_data(container, &profiles, err) < 0)
        return -1;
    return as_toml ? print_as_toml(invocation->arena, profiles, err)
                   : print_as_json(invocation->arena, container, profiles,
                                   network_ports(&invocation->runtime, container), err);
}

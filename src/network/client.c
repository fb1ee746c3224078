#include "network/client.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/path.h"
#include "format/json_reader.h"
#include "format/json_text.h"
#include "format/log.h"
#include "network/listeners.h"
#include "network/record.h"
#include "network/requests.h"
#include "policy/policy.h"

enum {
    MOST_TOLD = 20,
};

const char *network_ask_for_record(struct runtime *runtime, struct json *config, const char *id)
{
    struct arena *arena = runtime->arena;
    struct error repeated; /* ignored: container_create will report it */
    const struct json *hook = json_first(json_get(json_get(config, "hooks"), "createRuntime"));
    while (hook && !is_network_hook(hook))
        hook = hook->next;
    const char *state_root = hook ? runtime_state_root(runtime, &repeated) : NULL;
    if (!state_root)
        return NULL;
    const char *folder = path_join(arena, state_root, id);
    network_hook_set(arena, hook, "record", json_string(arena, folder));
    return folder;
}

static const struct json *load(struct arena *arena, const char *folder, const char *name)
{
    struct error missing;
    return json_load(arena, AT_FDCWD, path_join(arena, folder, name), &missing);
}

struct json *network_ports(struct runtime *runtime, const struct container *container)
{
    struct arena *arena = runtime->arena;
    const char *id = json_get(container_state(container), "id")->text;
    const struct json *ports =
        json_get(load(arena, path_join(arena, runtime->checked_root, id), NETWORK_PORTS), "ports");
    return ports ? json_copy(arena, ports) : json_array(arena);
}

struct network_record network_finish(struct arena *arena, const char *folder)
{
    AUTO_CLOSE int lock =
        folder ? open(path_join(arena, folder, NETWORK_RECORD), O_RDONLY | O_CLOEXEC) : -1;
    if (lock < 0 || flock(lock, LOCK_SH) < 0)
        return (struct network_record){0};
    const struct json *record = load(arena, folder, NETWORK_RECORD);
    struct error invalid;
    struct json_reader reader = {.arena = arena, .err = &invalid};
    const struct json *allowed = json_read_array(&reader, record, "allowed");
    const struct json *blocked = json_read_array(&reader, record, "blocked");
    string_list warnings = json_read_strings(&reader, record, "warnings");
    VECTOR_FOREACH (warning, &warnings)
        log_warning("%s", *warning);
    if (allowed && blocked)
        return (struct network_record){json_copy(arena, allowed), json_copy(arena, blocked)};
    log_warning(GATEWAY_DIED);
    return (struct network_record){0};
}

static const char *text_of(const struct json *entry, const char *key)
{
    const struct json *value = json_get(entry, key);
    return value ? value->text : NULL;
}

/* A job that waits for its own server to start finds such a port closed. */
static bool is_unused_local_port(const char *destination, const struct port_set *served)
{
    uint64_t port = 0;
    return text_to_uint(text_after(destination, "tcp://localhost:") ?: "", UINT16_MAX, &port) &&
           !port_set_has(served, (unsigned)port);
}

static struct use use_of(const struct json *entry)
{
    return (struct use){text_of(entry, "destination") ?: "", text_of(entry, "rule"),
                        text_of(entry, "cause"), .is_request = json_get(entry, "request")};
}

void network_tell_blocked(const struct network_record *record, bool all)
{
    struct port_set served = {0};
    if (!all && json_first(record->blocked))
        listeners_find("/proc/self", &served);
    size_t count = 0;
    JSON_FOREACH (entry, record->blocked) {
        AUTO_ARENA struct arena arena = {0};
        const struct use use = use_of(entry);
        if ((all || !is_unused_local_port(use.destination, &served)) && count++ < MOST_TOLD)
            log_note("%s", use_explain(&arena, &use));
    }
    if (count > MOST_TOLD)
        log_note("%zu more destinations were blocked", count - MOST_TOLD);
}

static const char *needed_section(struct arena *arena, const struct network_record *record,
                                  bool of_requests)
{
    string_list rules = {0};
    JSON_FOREACH (entry, record->allowed) {
        const struct use use = use_of(entry);
        if (use.rule && use.is_request == of_requests)
            VECTOR_PUSH(arena, &rules, text_printable(arena, use.rule));
    }
    string_list_sort(&rules);
    return rules.count ? text_format(arena, "[%s]\nallow = [\n  \"%s\",\n]\n",
                                     of_requests ? "http" : "network",
                                     text_join(arena, &rules, "\",\n  \""))
                       : "";
}

void network_tell_needed(struct arena *arena, const struct network_record *record)
{
    const char *network = needed_section(arena, record, false);
    const char *http = needed_section(arena, record, true);
    log_note("%s", *network || *http ? "the job needed these rules:"
                                     : "the job reached nothing that its rules do not allow");
    fprintf(stderr, "%s%s", network, http);
}

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/containers.h"
#include "format/json_reader.h"

/* In milliseconds. */
static int parse_interval(const char *text, struct error *err)
{
    static const struct named_value units[] = {
        {"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}};
    char *unit = NULL;
    double amount = strtod(text, &unit);
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        double milliseconds = amount * (double)units[i].value;
        if (text_equal(unit, units[i].name) && milliseconds >= 1 && milliseconds <= INT_MAX)
            return (int)milliseconds;
    }
    return argument_reject_value("interval", "a time such as 500ms, 5s or 1m", text, err);
}

static int print_event(const char *type, const char *id, struct json *data, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct json *event = json_object(&arena);
    json_add(event, "type", json_string(&arena, type));
    json_add(event, "id", json_string(&arena, id));
    if (data)
        json_add(event, "data", data);
    print_json(event, JSON_COMPACT);
    return fflush(stdout) == 0 ? 0 : error_errno(err, "write to standard output");
}

/* Each sample has an arena of its own, as this can go on for months. */
static int print_sample(const struct json *saved_cgroup, const char *id, bool stats,
                        uint64_t *kills_printed, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct cgroup *cgroup = cgroup_from_json(&arena, saved_cgroup, err);
    if (!cgroup)
        return -1;
    for (uint64_t kills = cgroup_oom_kills(cgroup); *kills_printed < kills; ++*kills_printed)
        if (print_event("oom", id, NULL, err) < 0)
            return -1;
    if (!stats)
        return 0;
    struct json *data = cgroup_read_stats(cgroup, err);
    return data ? print_event("stats", id, data, err) : -1;
}

int command_events(struct invocation *invocation, struct error *err)
{
    const char *interval_text = "5s";
    bool once = false;
    const struct flag flags[] = {
        {"interval", 0, "TIME", "between two samples; 5s by default", .value = &interval_text},
        {"stats", 0, NULL, "show one sample, and exit", .on = &once},
        {0},
    };
    const struct container *container = open_named_container(invocation, flags, err);
    int interval = container ? parse_interval(interval_text, err) : -1;
    if (interval < 0 || container_require(container, STATUS_ALIVE, "watch", err) < 0)
        return -1;

    const char *id = json_get(container_state(container), "id")->text;
    const struct json *cgroup = cgroup_to_json(invocation->arena, container_cgroup(container));
    uint64_t kills_printed = once ? UINT64_MAX : 0;
    do {
        if (print_sample(cgroup, id, true, &kills_printed, err) < 0)
            return container_has_ended(container, 0) ? 0 : -1;
    } while (!once && !container_has_ended(container, interval));
    return print_sample(cgroup, id, false, &kills_printed, err);
}

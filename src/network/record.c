#include "network/record.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "format/json_text.h"
#include "network/client.h"

int record_open(struct keeper *keeper, struct error *err)
{
    const char *folder = keeper->settings.record;
    if (!folder)
        return 0;
    keeper->record_folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int lock = openat(keeper->record_folder, NETWORK_LOCK, O_CREAT | O_RDONLY | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_errno(err, "lock %s/" NETWORK_LOCK, folder);
    return 0;
}

static int write_record(struct arena *arena, struct keeper *keeper, struct json *blocked,
                        struct error *err)
{
    struct json *record = json_object(arena);
    json_add(record, "ports", ports_to_json(arena, &keeper->ports));
    json_add(record, "blocked", blocked);
    const char *text = json_format(arena, record, JSON_INDENTED);
    return file_replace(keeper->record_folder, NETWORK_RECORD, 0600, text, strlen(text), err);
}

int record_update(struct keeper *keeper, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    return keeper->settings.record ? write_record(&arena, keeper, json_array(&arena), err) : 0;
}

static void add_entry(struct arena *arena, struct json *list, const char *destination,
                      const char *rule)
{
    struct json *entry = json_append(list, json_object(arena));
    json_add(entry, "destination", json_string(arena, destination));
    if (rule)
        json_add(entry, "rule", json_string(arena, rule));
}

static void add_destination(struct keeper *keeper, struct json *list, const struct destination *to)
{
    struct arena *arena = &keeper->arena;
    const char *address = subnet_address(arena, &to->address);
    const char *name = map_get(&keeper->names.by_address, address);
    bool denied = rules_cover(&keeper->settings.deny, to->protocol, &to->address, to->port);
    add_entry(arena, list, network_rule_format(arena, to->protocol, address, to->port),
              denied ? NULL : network_rule_format(arena, to->protocol, name ?: address, to->port));
}

static bool is_reverse_lookup(const char *name)
{
    return strstr(name, ".in-addr.arpa") || strstr(name, ".ip6.arpa");
}

/* A lookup does not tell the port, so the rule has the one that most programs mean. */
static void add_refused_names(struct keeper *keeper, struct json *list)
{
    struct arena *arena = &keeper->arena;
    pthread_mutex_lock(&keeper->dns.lock);
    VECTOR_FOREACH (name, &keeper->dns.refused) {
        struct network_rule rule;
        struct error unfit;
        if (network_rule_parse(arena, *name, RULE_ALLOWS, &rule, &unfit) == 0 && rule.name &&
            !map_get(&keeper->names.by_name, rule.name) && !is_reverse_lookup(rule.name))
            add_entry(arena, list, text_format(arena, "the lookup of %s", rule.name),
                      text_format(arena, "%s:443", rule.name));
    }
    pthread_mutex_unlock(&keeper->dns.lock);
}

int record_finish(struct keeper *keeper, struct error *err)
{
    destination_list blocked = {0};
    if (!keeper->settings.record)
        return 0;
    if (filter_list_blocked(&keeper->filter, &blocked, err) < 0)
        return -1;
    struct json *list = json_array(&keeper->arena);
    add_refused_names(keeper, list);
    VECTOR_FOREACH (destination, &blocked)
        add_destination(keeper, list, destination);
    return write_record(&keeper->arena, keeper, list, err);
}

#include "network/record.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "format/json_text.h"
#include "network/client.h"

int record_open(const char *folder, struct error *err)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int lock = openat(dir, NETWORK_LOCK, O_CREAT | O_RDONLY | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_errno(err, "lock %s/" NETWORK_LOCK, folder);
    return take_fd(&dir);
}

int record_write(int folder, const struct ports *ports, const struct json *blocked,
                 struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct json *record = json_object(&arena);
    json_add(record, "ports", ports_to_json(&arena, ports));
    json_add(record, "blocked", blocked ? json_copy(&arena, blocked) : json_array(&arena));
    const char *text = json_format(&arena, record, JSON_INDENTED);
    return file_replace(folder, NETWORK_RECORD, 0600, text, strlen(text), err);
}

static void add_entry(struct arena *arena, struct json *list, const char *destination,
                      const char *rule)
{
    struct json *entry = json_append(list, json_object(arena));
    json_add(entry, "destination", json_string(arena, destination));
    if (rule)
        json_add(entry, "rule", json_string(arena, rule));
}

static bool is_reverse_lookup(const char *name)
{
    return strstr(name, ".in-addr.arpa") || strstr(name, ".ip6.arpa");
}

/* A lookup does not tell the port, so the suggested rule has that of HTTPS. */
static void add_refused_names(struct arena *arena, struct json *list, const struct names *names,
                              struct resolver *resolver)
{
    pthread_mutex_lock(&resolver->lock);
    VECTOR_FOREACH (name, &resolver->refused) {
        struct network_rule rule;
        struct error unfit;
        if (network_rule_parse(arena, *name, RULE_ALLOWS, &rule, &unfit) == 0 && rule.name &&
            !map_get(&names->by_name, rule.name) && !is_reverse_lookup(rule.name))
            add_entry(arena, list, text_format(arena, "the lookup of %s", rule.name),
                      text_format(arena, "%s:443", rule.name));
    }
    pthread_mutex_unlock(&resolver->lock);
}

struct json *record_blocked(struct arena *arena, const rule_list *deny, const struct names *names,
                            struct resolver *resolver, const endpoint_list *endpoints)
{
    struct json *list = json_array(arena);
    add_refused_names(arena, list, names, resolver);
    VECTOR_FOREACH (to, endpoints) {
        const char *address = subnet_address(arena, &to->address);
        const char *target = map_get(&names->by_address, address) ?: address;
        bool denied = rules_cover(deny, to->protocol, &to->address, to->port);
        add_entry(arena, list, network_rule_format(arena, to->protocol, address, to->port),
                  denied ? NULL : network_rule_format(arena, to->protocol, target, to->port));
    }
    return list;
}

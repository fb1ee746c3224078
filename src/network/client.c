#include "network/client.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/path.h"
#include "format/json_text.h"
#include "format/log.h"
#include "policy/policy.h"

enum {
    MOST_TOLD = 20,
};

const char *network_ask_for_record(struct runtime *runtime, struct json *config, const char *id)
{
    struct arena *arena = runtime->arena;
    struct error repeated; /* ignored: container_create will report it */
    const struct json *hook = json_first(json_get(json_get(config, "hooks"), "createRuntime"));
    const char *state_root = is_network_hook(hook) ? runtime_state_root(runtime, &repeated) : NULL;
    if (!state_root)
        return NULL;
    const char *folder = path_join(arena, state_root, id);
    json_append(json_get(hook, "args"),
                json_string(arena, text_format(arena, "record=%s", folder)));
    return folder;
}

static const struct json *load_record(struct arena *arena, const char *folder)
{
    struct error missing;
    return json_load(arena, AT_FDCWD, path_join(arena, folder, NETWORK_RECORD), &missing);
}

struct json *network_ports(struct runtime *runtime, const struct container *container)
{
    struct arena *arena = runtime->arena;
    const char *id = json_get(container_state(container), "id")->text;
    const struct json *ports =
        json_get(load_record(arena, path_join(arena, runtime->checked_root, id)), "ports");
    return ports ? json_copy(arena, ports) : json_array(arena);
}

struct json *network_finish(struct arena *arena, const char *folder)
{
    if (!folder)
        return NULL;
    AUTO_CLOSE int lock = open(path_join(arena, folder, NETWORK_LOCK), O_RDONLY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_SH) < 0)
        return NULL;
    const struct json *blocked = json_get(load_record(arena, folder), "blocked");
    return blocked ? json_copy(arena, blocked) : NULL;
}

void network_tell_blocked(const struct json *blocked)
{
    size_t told = 0;
    JSON_FOREACH (entry, blocked) {
        const char *destination = json_get(entry, "destination")->text;
        const struct json *rule = json_get(entry, "rule");
        if (told++ == MOST_TOLD) {
            log_note("%zu more destinations were blocked", blocked->count - MOST_TOLD);
            break;
        }
        if (rule)
            log_note("blocked %s; to allow it, add \"%s\" to network.allow (--net-allow)",
                     destination, rule->text);
        else
            log_note("blocked %s, which network.deny covers", destination);
    }
}

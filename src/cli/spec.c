#include "base/file.h"
#include "base/path.h"
#include "cli/containers.h"
#include "oci/example.h"

static int write_new_file(const char *path, const char *text, struct error *err)
{
    if (file_create(path, text, err) == 0)
        return 0;
    return err->code == EEXIST ? error_set(err, "%s exists already; remove it first", path) : -1;
}

int command_spec(struct invocation *invocation, struct error *err)
{
    struct arena *arena = invocation->arena;
    const char *bundle = NULL;
    bool rootless = false;
    const struct flag flags[] = {
        {"bundle", 'b', "DIR", "write config.json here; by default the current folder",
         .value = &bundle},
        {"rootless", 0, NULL, "make it for an ordinary user", .on = &rootless},
        {0},
    };
    if (arguments_parse_flags(invocation, flags, err) < 0)
        return -1;
    const struct json *config = oci_example_config(arena, rootless, err);
    const char *path = bundle && *bundle ? path_join(arena, bundle, "config.json") : "config.json";
    return config ? write_new_file(path, json_format(arena, config, JSON_INDENTED), err) : -1;
}

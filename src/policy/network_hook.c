#include "policy/network_hook.h"

#include "base/subprocess.h"
#include "format/json_reader.h"

bool is_network_hook(const struct json *hook)
{
    const struct json *name = json_first(json_get(hook, "args"));
    return name && name->type == JSON_STRING && text_equal(name->text, NETWORK_HELPER);
}

int network_check(struct arena *arena, const struct translated *plan, struct error *err)
{
    JSON_FOREACH (hook, json_get(json_get(plan->config, "hooks"), "createRuntime")) {
        if (!is_network_hook(hook))
            continue;
        struct json_reader reader = {.arena = arena, .err = err};
        string_list args = json_read_strings(&reader, hook, "args");
        VECTOR_PUSH(arena, &args, "check=true");
        const struct subprocess helper = {
            .program = json_need_string(&reader, hook, "path"),
            .args = args.items,
            .env = json_read_strings(&reader, hook, "env").items,
            .is_own_helper = true,
        };
        if (subprocess_run(&helper, err) < 0)
            return -1;
    }
    return 0;
}

/* Linked into a test build of sandlock-oci. WITHOUT="mounts landlock" takes those walls away. */
#include <stdlib.h>

#include "format/json_text.h"
#include "linux/landlock.h"
#include "translate/translate.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's --wrap chooses these names. */
__typeof__(translate) __real_translate, __wrap_translate;
__typeof__(landlock_restrict_files) __real_landlock_restrict_files, __wrap_landlock_restrict_files;

static bool without_landlock;

int __wrap_translate(struct arena *arena, struct host *host,
                     const struct translate_request *request, struct translated *result,
                     struct error *err)
{
    static const char all_writable[] = "{\"destination\": \"/srv\", \"type\": \"bind\","
                                       " \"source\": \"/srv\", \"options\": [\"rbind\", \"rw\"]}";
    const char *without = getenv("WITHOUT") ?: "";
    without_landlock = strstr(without, "landlock");
    if (strstr(without, "abi")) /* as on a kernel that has no Landlock */
        host->landlock_abi = 0;
    if (__real_translate(arena, host, request, result, err) < 0)
        return -1;
    if (strstr(without, "mounts"))
        json_append(json_get(result->config, "mounts"),
                    json_parse(arena, "", all_writable, strlen(all_writable), err));
    return 0;
}

int __wrap_landlock_restrict_files(struct arena *arena, const struct file_rules *rules,
                                   struct error *err)
{
    return without_landlock ? 0 : __real_landlock_restrict_files(arena, rules, err);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

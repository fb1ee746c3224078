#include "translate/translation.h"

#include <sys/param.h>

#include "base/path.h"

int translation_refuse_missing(struct translation *t, const struct profile_text *written,
                               const struct resolution *at)
{
    return translation_refuse(
        t, &written->origin, "%s: %s; %s", at->path, strerror(at->file.problem),
        strchr(path_name(at->path), '*') ? "only `deny` takes patterns, so name its folder"
                                         : "correct the path, or make it first");
}

int translation_refuse_unexpanded(struct translation *t, const struct profile_text *written,
                                  const struct resolution *at)
{
    const char *value = written->value;
    if (!at->file.problem || (*value != '~' && *value != '$'))
        return 0;
    return translation_refuse(
        t, &written->origin,
        "%s was not expanded; write the whole path, or ./%s for a file of that name", value, value);
}

const char *translation_absolute(struct translation *t, const char *start,
                                 const struct profile_text *path)
{
    if (*path->value == '/' || start)
        return path_absolute(t->arena, start, path->value);
    translation_refuse(t, &path->origin,
                       "%s is relative, and the current directory is gone; write the whole path",
                       path->value);
    return NULL;
}

void translation_plan_folder(struct translation *t, struct resolution *at)
{
    if (at->file.problem != ENOENT || !at->source || !t->mode.paths_are_hosts)
        return;
    VECTOR_PUSH(t->arena, &t->result->missing_folders, at->source);
    at->file = (struct host_file){.type = S_IFDIR};
}

bool translation_holds_home(struct translation *t, const char *folder)
{
    return path_below(view_resolve(t->full_view, t->host->home).path, folder);
}

bool translation_is_closed(struct translation *t, const struct resolution *at)
{
    folder_entries entries;
    struct error listing;
    return S_ISDIR(at->file.type) &&
           t->host->examine(t->host, path_join(t->arena, at->path, "any"))->problem == EACCES &&
           t->host->list(t->host, t->arena, at->path, &entries, &listing) < 0 &&
           listing.code == EACCES && !t->host->may_change(t->host, at->path);
}

bool translation_rely_on_landlock(struct translation *t, int abi)
{
    if (t->host->landlock_abi < abi || t->mode.exec_skips_init || t->result->nests)
        return false;
    t->file_rules.least_abi = MAX(t->file_rules.least_abi, abi);
    return true;
}

const char *translation_landlock_lack(const struct translation *t)
{
    if (t->result->nests)
        return "it would forbid the mounts that `namespaces` allows";
    return t->mode.exec_skips_init ? "the engine's `exec` would not get it"
                                   : "this kernel has none";
}

void translation_include(struct translation *t, struct json *object, const char *key,
                         const char *text)
{
    struct json *array = json_ensure(t->arena, object, key, JSON_ARRAY);
    JSON_FOREACH (item, array)
        if (text_equal(item->text, text))
            return;
    json_append(array, json_string(t->arena, text));
}

void translation_keep_if(struct translation *t, struct json *object, const char *key,
                         bool (*keep)(struct translation *t, const struct json *item))
{
    const struct json *array = json_get(object, key);
    if (!array)
        return;
    struct json *kept = json_array(t->arena);
    JSON_FOREACH (item, array)
        if (keep(t, item))
            json_append(kept, json_copy(t->arena, item));
    json_set(object, key, kept);
}

void translation_lower_rlimit(struct translation *t, const char *type, uint64_t value)
{
    struct json *limits = json_ensure(t->arena, t->process, "rlimits", JSON_ARRAY);
    struct json *limit = NULL;
    JSON_FOREACH (each, limits)
        if (text_equal(json_get(each, "type")->text, type))
            limit = each;
    if (!limit) {
        limit = json_append(limits, json_object(t->arena));
        json_add(limit, "type", json_string(t->arena, type));
    }

    static const char *const bounds[] = {"hard", "soft"};
    for (size_t i = 0; i < ARRAY_LENGTH(bounds); i++) {
        const struct json *given = json_get(limit, bounds[i]);
        uint64_t lower = 0;
        if (!given || given->type != JSON_NUMBER || !text_to_uint(given->text, value, &lower))
            json_set(limit, bounds[i], json_uint(t->arena, value));
    }
}

struct json *translation_add_hook(struct translation *t, const char *stage, const char *program,
                                  const string_list *args)
{
    struct json *hooks = json_ensure(t->arena, t->config, "hooks", JSON_OBJECT);
    struct json *hook =
        json_append(json_ensure(t->arena, hooks, stage, JSON_ARRAY), json_object(t->arena));
    json_add(hook, "path", json_string(t->arena, program));
    json_add(hook, "args", json_strings(t->arena, args));
    /* Some runtimes give a hook with no variables their own. */
    translation_include(t, hook, "env", "LC_ALL=C");
    return hook;
}

#include "policy/effective.h"

#include "base/path.h"
#include "profile/write.h"

static void make_absolute(struct arena *arena, const char *start, struct profile_text *path)
{
    /* Where a pattern with ** in front starts depends on the checkout, so it stays as it is. */
    if (path->value && *path->value != '/' && !text_after(path->value, "**/") && start)
        path->value = path_absolute(arena, start, path->value);
}

static profile_texts absolute_copy(struct arena *arena, const char *start, profile_texts paths)
{
    profile_texts copy = {0};
    VECTOR_FOREACH (path, &paths) {
        VECTOR_PUSH(arena, &copy, *path);
        make_absolute(arena, start, &copy.items[copy.count - 1]);
    }
    return copy;
}

static void make_paths_absolute(struct arena *arena, const char *on_host, const char *inside,
                                struct profile *profile)
{
    PROFILE_KEY_FOREACH (key) {
        profile_texts *paths = profile_field(profile, key);
        if (key->type == PROFILE_PATHS)
            *paths = absolute_copy(arena, inside, *paths);
    }
    if (!profile_home_is_private(profile))
        make_absolute(arena, on_host, &profile->filesystem.home);
    make_absolute(arena, inside, &profile->program.cwd);
    make_absolute(arena, inside, &profile->config.workdir);
    make_absolute(arena, on_host, &profile->config.fs_storage);
    make_absolute(arena, on_host, &profile->filesystem.chroot);
    make_absolute(arena, on_host, &profile->config.http_ca);
    make_absolute(arena, on_host, &profile->config.http_key);
    make_absolute(arena, on_host, &profile->config.http_ca_out);

    __typeof__(profile->filesystem.mount) mounts = {0};
    VECTOR_FOREACH (mount, &profile->filesystem.mount) {
        VECTOR_PUSH(arena, &mounts, *mount);
        make_absolute(arena, on_host, &mounts.items[mounts.count - 1].host);
    }
    profile->filesystem.mount = mounts;
}

static struct profile_text given(const char *value)
{
    return (struct profile_text){.value = value, .origin.key = "--"};
}

static void add_command(struct arena *arena, const struct translate_request *request,
                        const struct translated *plan, struct profile *profile)
{
    if (!profile->program.cwd.value)
        profile->program.cwd = given(json_get(json_get(plan->config, "process"), "cwd")->text);
    if (!request->command.count)
        return;
    profile->program.exec = given(request->command.items[0]);
    profile->program.args = (profile_texts){0};
    for (size_t i = 1; i < request->command.count; i++)
        VECTOR_PUSH(arena, &profile->program.args, given(request->command.items[i]));
}

struct json *effective_profiles(const struct policy_context *context,
                                const struct translate_request *request,
                                const struct translated *plan)
{
    struct arena *arena = context->runtime->arena;
    struct json *list = json_array(arena);
    const profile_list in_use = request_profiles(arena, request);
    VECTOR_FOREACH (each, &in_use) {
        struct profile profile = **each;
        make_paths_absolute(arena, context->machine->host.directory, plan->start, &profile);
        if (!request->base)
            add_command(arena, request, plan, &profile);

        struct json *entry = json_append(list, json_object(arena));
        if (profile.file)
            json_add(entry, "file", json_string(arena, profile.file));
        struct error problem;
        const char *text = profile_write(arena, &profile, context->account.home, &problem);
        json_add(entry, text ? "text" : "problem",
                 json_string(arena, text ?: text_format(arena, "%s", problem.message)));
    }
    return list;
}

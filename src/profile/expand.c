#include "profile/expand.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "profile/credential.h"
#include "profile/values.h"

static bool is_variable_name(const char *name)
{
    if (!*name || isdigit((unsigned char)*name))
        return false;
    while (isalnum((unsigned char)*name) || *name == '_')
        name++;
    return !*name;
}

/* Says what is wrong with a dollar that starts neither ${HOME} nor $$. */
static int refuse_dollar(struct arena *arena, const char *dollar, struct error *err)
{
    const char *start = text_after(dollar, "${");
    if (!start)
        return error_set(err, "stray \"$\"; write ${HOME}, or $$ for a dollar");
    const char *end = strchr(start, '}');
    if (!end)
        return error_set(err, "\"${\" has no closing brace; write ${HOME}");

    const char *name = text_copy(arena, start, (size_t)(end - start));
    if (!is_variable_name(name))
        return error_set(err, "malformed name in ${%.60s}; the only variable is ${HOME}", name);
    if (strcasecmp(name, "HOME") == 0)
        return error_set(err, "names are case-sensitive; write ${HOME}, not ${%s}", name);
    return error_set(err, "unknown variable ${%.60s}; the only one is ${HOME}", name);
}

static int substitute(struct arena *arena, struct profile_text *path, const char *home,
                      struct error *err)
{
    if (*path->value == '~')
        return error_set(err, "\"~\" is not expanded; write ${HOME}, or ./~name for such a file");

    struct buffer expanded = {0};
    for (const char *at = path->value, *rest; *at && expanded.length < PATH_MAX; at = rest) {
        if (*at != '$') {
            rest = strchrnul(at, '$');
            buffer_add(arena, &expanded, at, (size_t)(rest - at));
        } else if ((rest = text_after(at, "$$"))) {
            buffer_add_text(arena, &expanded, "$");
        } else if ((rest = text_after(at, "${HOME}"))) {
            buffer_add_text(arena, &expanded, home);
            path->uses_home = true;
        } else {
            return refuse_dollar(arena, at, err);
        }
    }
    path->value = expanded.data;
    return profile_check_path(path->value, err);
}

static int expand_path(struct arena *arena, struct profile_text *path, const char *home,
                       struct error *err)
{
    if (path->origin.file && substitute(arena, path, home, err) < 0)
        return origin_blame(&path->origin, err);
    return 0;
}

static int expand_source(struct arena *arena, struct profile_text *source, const char *home,
                         struct error *err)
{
    struct profile_text path = {credential_file(source->value), .origin = source->origin};
    if (!path.value)
        return 0;
    if (expand_path(arena, &path, home, err) < 0)
        return -1;
    source->value = credential_with_file(arena, source->value, path.value);
    source->uses_home = path.uses_home;
    return 0;
}

static int expand_field(struct arena *arena, enum profile_type type, void *field, const char *home,
                        struct error *err)
{
    if (type == PROFILE_PATH)
        return expand_path(arena, field, home, err);
    if (type == PROFILE_PATHS) {
        VECTOR_FOREACH (path, (profile_texts *)field)
            if (expand_path(arena, path, home, err) < 0)
                return -1;
    }
    if (type == PROFILE_SOURCES) {
        VECTOR_FOREACH (source, (profile_texts *)field)
            if (expand_source(arena, source, home, err) < 0)
                return -1;
    }
    if (type == PROFILE_MOUNTS) {
        VECTOR_FOREACH (mount, (profile_mounts *)field)
            if (expand_path(arena, &mount->inside, home, err) < 0 ||
                expand_path(arena, &mount->host, home, err) < 0)
                return -1;
    }
    return 0;
}

int profile_expand(struct arena *arena, struct profile *profile, const char *home,
                   struct error *err)
{
    PROFILE_KEY_FOREACH (key)
        if (expand_field(arena, key->type, profile_field(profile, key), home, err) < 0)
            return -1;
    return 0;
}

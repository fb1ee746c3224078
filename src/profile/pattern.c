#include "profile/pattern.h"

#include <fnmatch.h>

#include "base/path.h"

#define SPECIAL "*?[]\\"

/* Puts a backslash before each backslash, and before each wildcard in `literal`. */
static const char *escape(struct arena *arena, const char *text, const char *literal)
{
    struct buffer escaped = {0};
    const char *literal_end = text;
    buffer_add_text(arena, &escaped, "");
    for (const char *at = text; *at; at++) {
        if (at >= literal_end && literal)
            literal_end = text_after(at, literal) ?: at;
        if (*at == '\\' || (at < literal_end && strchr(SPECIAL, *at)))
            buffer_add_text(arena, &escaped, "\\");
        buffer_add(arena, &escaped, at, 1);
    }
    return escaped.data;
}

struct wildcards {
    bool any, unclosed, double_star;
};

static struct wildcards wildcards_of(const char *component)
{
    struct wildcards found = {0};
    for (const char *at = component; *at; at++) {
        if (*at == '\\') {
            at++;
        } else if (*at == '[') {
            const char *first = at + 1 + (at[1] == '!' || at[1] == '^');
            const char *end = *first ? strchr(first + 1, ']') : NULL;
            found.any |= end != NULL;
            found.unclosed |= !end;
            at = end ?: at;
        } else if (*at == '*' || *at == '?') {
            found.any = true;
            found.double_star |= text_after(at, "**") != NULL;
        }
    }
    return found;
}

bool pattern_is_one(struct arena *arena, const char *text, const char *literal)
{
    if (!strpbrk(text, "*?["))
        return false;
    string_list components = text_split(arena, escape(arena, text, literal), '/');
    VECTOR_FOREACH (component, &components)
        if (wildcards_of(*component).any)
            return true;
    return false;
}

static int check_component(const char *component, struct error *err)
{
    struct wildcards found = wildcards_of(component);
    if (found.unclosed)
        return error_set(err, "a [ is not closed; write [[] for the character itself");
    if (found.double_star && !pattern_crosses_folders(component))
        return error_set(err, "** must stand alone between slashes, as in **/*.pem");
    if (text_equal(component, ".."))
        return error_set(err, ".. cannot follow a wildcard");
    if (text_matches_any(component, "*{*,*}*"))
        return error_set(err, "{a,b} is not expanded; write a pattern for each");
    return 0;
}

int pattern_parse(struct arena *arena, const char *text, const char *literal,
                  struct pattern *pattern, struct error *err)
{
    string_list plain = text_split(arena, text, '/');
    string_list escaped = text_split(arena, escape(arena, text, literal), '/');
    *pattern = (struct pattern){.base = *text == '/' ? "/" : "."};
    for (size_t i = 0; i < escaped.count; i++) {
        const char *component = escaped.items[i];
        if (!*component || text_equal(component, "."))
            continue;
        if (check_component(text_equal(component, "..") && !pattern->components.count ? ""
                                                                                      : component,
                            err) < 0)
            return error_context(err, "the pattern %.200s is malformed", text);
        if (pattern->components.count || wildcards_of(component).any)
            VECTOR_PUSH(arena, &pattern->components, component);
        else
            pattern->base = path_join(arena, pattern->base, plain.items[i]);
    }
    return 0;
}

bool pattern_component_matches(const char *component, const char *name)
{
    /* Most names differ in their first or last letter, which is much quicker to see. */
    char last = component[strlen(component) - 1];
    if ((*component != *name && !strchr(SPECIAL, *component)) ||
        (last != name[strlen(name) - 1] && !strchr(SPECIAL, last)))
        return false;
    /* A folder may well be called [id]. */
    return fnmatch(component, name, 0) == 0 || text_equal(component, name);
}

bool pattern_covers(struct arena *arena, const struct pattern *pattern, const char *path)
{
    string_list names = text_split(arena, path, '/');
    size_t count = pattern->components.count;
    bool *reached = arena_alloc(arena, count + 1, sizeof(bool)); /* by the names so far */
    reached[0] = true;
    for (size_t n = 0; *path && n < names.count && !reached[count]; n++) {
        const char *const *components = pattern->components.items;
        for (size_t i = 0; i + 1 < count; i++)
            reached[i + 1] |= reached[i] && pattern_crosses_folders(components[i]);
        for (size_t i = count; i-- > 0;) {
            bool crosses = pattern_crosses_folders(components[i]);
            reached[i + 1] |=
                reached[i] && (crosses || pattern_component_matches(components[i], names.items[n]));
            reached[i] &= crosses;
        }
    }
    return reached[count];
}

#include "profile/suggest.h"

#include "base/spelling.h"
#include "profile/keys.h"

string_list profile_sections(struct arena *arena)
{
    string_list sections = {0};
    PROFILE_KEY_FOREACH (key) {
        const char *section = profile_key_section(arena, key);
        if (*section && !string_list_has(&sections, section))
            VECTOR_PUSH(arena, &sections, section);
    }
    return sections;
}

/* The keys of one section, or of all. */
static string_list short_names(struct arena *arena, const char *section)
{
    string_list names = {0};
    PROFILE_KEY_FOREACH (key)
        if (!section || text_equal(profile_key_section(arena, key), section))
            VECTOR_PUSH(arena, &names, profile_key_short_name(key));
    return names;
}

/* Where a key belongs that has its old name, or is in the wrong section. NULL if nowhere. */
static const char *suggest_place(struct arena *arena, const char *name)
{
    if (text_equal(name, "extends"))
        return "write extends at the top, before the first section";
    string_list places = {0};
    PROFILE_KEY_FOREACH (key)
        if (text_equal(profile_key_short_name(key), name) ||
            (key->old_name && text_equal(key->old_name, name)))
            VECTOR_PUSH(arena, &places,
                        text_format(arena, "%s under [%s%s]", profile_key_short_name(key),
                                    profile_key_section(arena, key),
                                    profile_key_is_of_credential(key) ? ".NAME" : ""));
    return places.count ? text_format(arena, "write %s", text_join(arena, &places, ", or ")) : NULL;
}

const char *profile_suggest_section(struct arena *arena, const char *name)
{
    string_list sections = profile_sections(arena);
    const char *place = suggest_place(arena, name);
    const char *nearest = spelling_nearest(&sections, name);
    if (place)
        return place;
    if (nearest)
        return text_format(arena, "did you mean [%s]?", nearest);
    return text_format(arena, "the sections are %s", text_join(arena, &sections, ", "));
}

const char *profile_suggest_key(struct arena *arena, const char *section, const char *name)
{
    string_list names = short_names(arena, section);
    const char *place = suggest_place(arena, name);
    const char *nearest = spelling_nearest(&names, name);
    if (place)
        return place;
    if (!section)
        return nearest ? suggest_place(arena, nearest) : profile_suggest_section(arena, name);
    if (nearest)
        return text_format(arena, "did you mean %s?", nearest);
    return text_format(arena, "the keys of [%s] are %s", section, text_join(arena, &names, ", "));
}

/* Turns the view into Landlock rules, which hold even if a mount is dropped. */
#include "translate/translation.h"

/*
 * A read grant inside another has no mount, and as a rule no Landlock rule. But around a denial the
 * outer one is granted entry by entry, which misses what lies in a folder that cannot be listed.
 */
static bool needs_own_rule(const struct file_rules *rules, const struct content *content)
{
    return rules->except.count && content->kind == PLACE_PLAIN && content->origin &&
           !content->writable;
}

/* For the watcher, which keeps the files beside a denial readable: see protect/copies.h. */
int translate_spare_files(struct translation *t)
{
    if (!t->file_rules.except.count || view_mount_of(t->view, SPARES_FOLDER)->is.kind != PLACE_OWN)
        return 0;
    view_put(t->view, SPARES_FOLDER, base_tmpfs(t, "'mode=1777'"))->is.granted = false;
    t->file_rules.has_spares = true;
    return 0;
}

int translate_landlock(struct translation *t)
{
    if (!t->uses_landlock)
        return 0;

    struct file_rules *rules = &t->file_rules;
    place_list places = view_sorted(t->view);
    VECTOR_FOREACH (each, &places) {
        const struct place *place = *each;
        bool is_scratch = text_equal(place_filesystem(place), "tmpfs") && place->is.writable;
        /* A rule on /dev would reach each device in it, however that is granted. */
        if (text_equal(place->path, "/dev"))
            continue;
        if (place->is.granted || needs_own_rule(rules, &place->is))
            VECTOR_PUSH(t->arena,
                        place->is.writable || place->is.overlay ? &rules->write : &rules->read,
                        place->path);
        /* What `exec` starts is outside the container's Landlock domain, as the host is. */
        if ((place->is.sockets && place->is.writable) || (is_scratch && t->mode.engine_can_exec))
            VECTOR_PUSH(t->arena, &rules->sockets, place->path);
    }
    for (const char *const *device = standard_devices; *device && !rules->alone; device++)
        VECTOR_PUSH(t->arena, &rules->write, *device);
    if (t->mode.needs_init)
        VECTOR_PUSH(t->arena, &rules->read, INIT_FOLDER);

    string_list_sort(&rules->except);
    VECTOR_PUSH(t->arena, &t->confinement.file_rules, *rules);
    return 0;
}

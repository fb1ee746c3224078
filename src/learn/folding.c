/* --collapse and --collapse-prefix: wishes for folders in place of those for their entries. */
#include "base/path.h"
#include "learn/grants.h"

/* Such as /var, ~/.config and ~/src, where the neighbours of what was used are strangers to it. */
static bool is_top_folder(const struct planner *planner, const char *folder)
{
    return !strchr(path_below(folder, planner->terrain->real_home) ?: folder + 1, '/');
}

/* How many entries of each folder were used. */
struct tally {
    struct map counts, counted;
    string_list full;
};

static void count_entry(struct planner *planner, struct tally *tally, const char *entry,
                        unsigned least)
{
    if (map_get(&tally->counted, entry))
        return;
    map_put(planner->arena, &tally->counted, entry, tally);
    const char *folder = path_parent(planner->arena, entry);
    unsigned *count = map_get(&tally->counts, folder) ?: ARENA_NEW(planner->arena, unsigned);
    map_put(planner->arena, &tally->counts, folder, count);
    if (++*count == least && terrain_may_fold(planner->arena, planner->terrain, folder))
        VECTOR_PUSH(planner->arena, &tally->full, folder);
}

/*
 * For reading, a folder in which something was used counts too, or a tree of many small packages
 * would never fold. For writing only files count: more would open whole neighbours to change.
 */
static bool fold_once(struct planner *planner, unsigned least, bool writable)
{
    struct tally tally = {0};
    VECTOR_FOREACH (each, &planner->wishes) {
        const struct wish *wish = *each;
        if (wish->given || wish->writable != writable || (writable && wish->is_folder))
            continue;
        const char *entry = wish->path;
        do {
            count_entry(planner, &tally, entry, least);
            entry = path_parent(planner->arena, entry);
        } while (!writable && !is_top_folder(planner, path_parent(planner->arena, entry)));
    }
    bool folded = false;
    VECTOR_FOREACH (folder, &tally.full)
        folded |= planner_wish(planner, *folder, writable) != NULL;
    planner_settle(planner);
    return folded;
}

static bool has_new_wish_below(const struct planner *planner, const char *folder)
{
    VECTOR_FOREACH (wish, &planner->wishes)
        if (!(*wish)->given && !(*wish)->writable && path_below((*wish)->path, folder))
            return true;
    return false;
}

void planner_fold(struct planner *planner, const struct folding *folding)
{
    VECTOR_FOREACH (prefix, &folding->prefixes)
        if (has_new_wish_below(planner, *prefix))
            planner_wish(planner, *prefix, false);
    planner_settle(planner);
    if (!folding->least)
        return;
    fold_once(planner, folding->least, true);
    while (fold_once(planner, folding->least, false))
        continue;
}

/* --collapse and --collapse-prefix: grants for folders in place of those for their entries. */
#include "base/path.h"
#include "learn/grant_set.h"

/* Whether it is directly in / or the home, as /var and ~/src are, whose entries are unrelated. */
static bool is_top_folder(const struct grant_set *set, const char *folder)
{
    return !strchr(path_below(folder, set->tree->real_home) ?: folder + 1, '/');
}

/* How many entries of each folder were used. */
struct tally {
    struct map counts, counted;
    string_list full;
};

static void count_entry(struct grant_set *set, struct tally *tally, const char *entry,
                        unsigned least)
{
    if (!map_add(set->arena, &tally->counted, entry))
        return;
    const char *folder = path_parent(set->arena, entry);
    unsigned *count = map_ensure(set->arena, &tally->counts, folder, sizeof(*count));
    if (++*count == least && host_tree_may_fold(set->arena, set->tree, folder))
        VECTOR_PUSH(set->arena, &tally->full, folder);
}

/*
 * For reading, a folder in which something was used counts too, or a tree of many small packages
 * would never fold. For writing only files count: more would open whole neighbours to change.
 */
static bool fold_once(struct grant_set *set, unsigned least, bool writable)
{
    struct tally tally = {0};
    VECTOR_FOREACH (each, &set->grants) {
        const struct needed_grant *grant = *each;
        if (grant->given || grant->writable != writable || (writable && grant->is_folder))
            continue;
        const char *entry = grant->path;
        do {
            count_entry(set, &tally, entry, least);
            entry = path_parent(set->arena, entry);
        } while (!writable && !is_top_folder(set, path_parent(set->arena, entry)));
    }
    bool folded = false;
    VECTOR_FOREACH (folder, &tally.full)
        folded |= grant_set_add_path(set, *folder, writable) != NULL;
    grant_set_prune(set);
    return folded;
}

static bool has_new_grant_below(const struct grant_set *set, const char *folder)
{
    VECTOR_FOREACH (grant, &set->grants)
        if (!(*grant)->given && !(*grant)->writable && path_below((*grant)->path, folder))
            return true;
    return false;
}

void grant_set_fold(struct grant_set *set, const struct folding *folding)
{
    VECTOR_FOREACH (prefix, &folding->prefixes)
        if (has_new_grant_below(set, *prefix))
            grant_set_add_path(set, *prefix, false);
    grant_set_prune(set);
    if (!folding->least)
        return;
    fold_once(set, folding->least, true);
    while (fold_once(set, folding->least, false))
        continue;
}

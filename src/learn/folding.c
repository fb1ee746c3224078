/* --collapse and --collapse-prefix: grants for folders in place of those for their entries. */
#include <fcntl.h>

#include "base/path.h"
#include "learn/grant_set.h"

enum {
    LEAST_ALIKE = 3
};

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

/* Whether the folder has a grant of another file, or more files of the same kind. */
static bool has_its_like(struct grant_set *set, const struct needed_grant *file, const char *folder)
{
    const char *kind = strrchr(path_name(file->path), '.') ?: "";
    folder_entries entries = folder_list_or_empty(set->arena, AT_FDCWD, folder);
    unsigned alike = 0;
    VECTOR_FOREACH (entry, &entries) {
        const struct needed_grant *other =
            map_get(&set->granted, path_join(set->arena, folder, entry->name));
        if (other && other != file && !other->is_folder && !other->writable)
            return true;
        alike += *kind && text_equal(strrchr(entry->name, '.') ?: "", kind);
    }
    return alike >= LEAST_ALIKE;
}

/* A job stops at the first file that it lacks, so naming only that would take a round for each. */
static void fold_ahead(struct grant_set *set)
{
    struct map seen = {0};
    const grant_list grants = set->grants;
    VECTOR_FOREACH (each, &grants) {
        const struct needed_grant *file = *each;
        const char *folder = path_parent(set->arena, file->path),
                   *above = path_parent(set->arena, folder);
        if (file->given || file->writable || file->is_folder || !map_add(set->arena, &seen, folder))
            continue;
        bool is_installation = text_equal(path_name(folder), "bin") &&
                               access(path_join(set->arena, above, "lib"), F_OK) == 0;
        if (is_installation && host_tree_may_fold(set->arena, set->tree, above))
            grant_set_add_path(set, above, false);
        else if (host_tree_may_fold(set->arena, set->tree, folder) &&
                 has_its_like(set, file, folder))
            grant_set_add_path(set, folder, false);
    }
}

void grant_set_fold(struct grant_set *set, const struct folding *folding)
{
    if (set->learned->from_failures)
        fold_ahead(set);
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

/* Finds what the patterns of `deny` match in the grants, in one walk for all that start alike. */
#include <sys/stat.h>

#include "base/path.h"
#include "profile/pattern.h"
#include "translate/view/restrictions.h"

enum {
    COMPONENT_LIMIT = 1000, /* of all patterns together */
    ENTRY_LIMIT = 2 * 1000 * 1000,
    MATCH_LIMIT = 10000,
};

/* A component of a pattern. The next one of that pattern follows it. */
struct step {
    const char *component;
    const struct origin *origin;
    bool is_last, crosses_folders;
    size_t listed_at; /* the entry for which it was last put in a list */
};
typedef VECTOR(struct step) step_list;

/* The steps that the entries of a folder are tested against. */
typedef VECTOR(struct step *) position;

struct walk {
    struct translation *t;
    const struct view *view; /* whose paths the patterns are matched against */
    denial_list *matches;
    size_t entries;
};

static void add_step(const struct walk *walk, struct arena *arena, position *next,
                     struct step *step)
{
    if (step->listed_at == walk->entries)
        return;
    step->listed_at = walk->entries;
    VECTOR_PUSH(arena, next, step);
    if (step->crosses_folders && !step->is_last)
        add_step(walk, arena, next, step + 1);
}

/* Returns the rule that matches the entry, if any. Unless `next` is NULL, fills it for a folder. */
static const struct origin *advance(struct walk *walk, struct arena *arena, const position *now,
                                    const char *name, position *next)
{
    walk->entries++;
    VECTOR_FOREACH (each, now) {
        struct step *step = *each;
        if (!(step->is_last || next) ||
            !(step->crosses_folders || pattern_component_matches(step->component, name)))
            continue;
        if (step->is_last)
            return step->origin;
        add_step(walk, arena, next, step + !step->crosses_folders);
    }
    return NULL;
}

static int add_match(struct walk *walk, const char *path, const struct origin *origin)
{
    struct translation *t = walk->t;
    if (walk->matches->count == MATCH_LIMIT)
        return translation_refuse(
            t, origin, "the patterns match more than the limit of %d paths; deny their folders",
            MATCH_LIMIT);
    VECTOR_PUSH(t->arena, walk->matches, (struct denial){origin, view_resolve(walk->view, path)});
    return 0;
}

/* Where no step has a wildcard, a look at each name spares the listing. */
static int list_candidates(struct translation *t, struct arena *arena, const char *source,
                           const position *now, folder_entries *entries)
{
    string_list names = {0};
    VECTOR_FOREACH (step, now) {
        if (strpbrk((*step)->component, "*?[\\"))
            return t->host->list(t->host, arena, source, entries, t->err);
        VECTOR_PUSH(arena, &names, (*step)->component);
    }
    string_list_sort(&names);
    *entries = (folder_entries){0};
    VECTOR_FOREACH (name, &names) {
        const struct host_file *file =
            t->host->examine(t->host, path_join(t->arena, source, *name));
        if (file->type)
            VECTOR_PUSH(arena, entries, (struct folder_entry){*name, file->type});
        else if (file->problem != ENOENT)
            return t->host->list(t->host, arena, source, entries, t->err);
    }
    return 0;
}

static int walk_folder(struct walk *walk, const char *path, const char *source, const position *now)
{
    struct translation *t = walk->t;
    AUTO_ARENA struct arena arena = {0};
    if (!now->count)
        return 0;
    const struct origin *first = now->items[0]->origin;
    folder_entries entries;
    if (list_candidates(t, &arena, source, now, &entries) < 0) {
        if (t->err->code == ENAMETOOLONG)
            return translation_refuse(t, first,
                                      "%.200s is too deep to search; deny a folder above it", path);
        /* A job could chmod a folder that cannot be listed, or know the names in it. */
        return t->err->code == ENOENT || t->err->code == ENOTDIR ? 0 : add_match(walk, path, first);
    }
    if (walk->entries + entries.count > ENTRY_LIMIT)
        return translation_refuse(t, first,
                                  "the search passes more than the limit of %d files; start the "
                                  "pattern in a smaller folder",
                                  ENTRY_LIMIT);

    VECTOR_FOREACH (entry, &entries) {
        position next = {0};
        const struct origin *origin =
            advance(walk, &arena, now, entry->name, S_ISDIR(entry->type) ? &next : NULL);
        if (!origin && !next.count)
            continue;
        const char *inner = path_join(&arena, path, entry->name);
        const struct place *place = view_find(walk->view, inner);
        if (origin
                ? add_match(walk, inner, origin) < 0
                : !(place && place_is_mount(place)) && /* which has a walk of its own */
                      walk_folder(walk, inner, path_join(&arena, source, entry->name), &next) < 0)
            return -1;
    }
    return 0;
}

/* Searches `tree`, whose path in the walk's view is `path`, for patterns that start at `base`. */
static int walk_tree(struct walk *walk, const step_list *steps, const char *base,
                     const struct place *tree, const char *path)
{
    struct arena *arena = walk->t->arena;
    const char *inside = path_below(base, path), *way = path_below(path, base);
    if (!inside && !way)
        return 0;
    position now = {0};
    walk->entries++;
    for (size_t i = 0; i < steps->count; i++)
        if (i == 0 || steps->items[i - 1].is_last)
            add_step(walk, arena, &now, &steps->items[i]);
    if (inside)
        return walk->view == walk->t->view && view_mount_of(walk->view, base) != tree
                   ? 0
                   : walk_folder(walk, base, path_join(arena, tree->is.source, inside), &now);

    string_list names = text_split(arena, way, '/');
    VECTOR_FOREACH (name, &names) {
        position next = {0};
        const struct origin *origin = advance(walk, arena, &now, *name, &next);
        if (origin)
            return add_match(walk, path, origin);
        now = next;
    }
    return S_ISDIR(tree->is.type) ? walk_folder(walk, path, tree->is.source, &now) : 0;
}

/* As any denial, a pattern covers the job's paths, and the host's wherever the job sees those. */
static int walk_grants(struct walk *walk, const step_list *steps, const char *base)
{
    struct translation *t = walk->t;
    const char *in_job = view_resolve(t->full_view, base).path;
    const char *on_host = view_resolve(t->host_view, base).path;
    VECTOR_FOREACH (each, &t->view->places) {
        const struct place *tree = *each;
        if (tree->is.kind != PLACE_TREE)
            continue;
        walk->view = t->view;
        if (walk_tree(walk, steps, in_job, tree, tree->path) < 0)
            return -1;
        walk->view = t->host_view;
        if (!tree->is.image && !text_equal(tree->is.source, tree->path) &&
            walk_tree(walk, steps, on_host, tree, tree->is.source) < 0)
            return -1;
    }
    return 0;
}

/* A pattern for any depth covers all of a checkout that `repository` has granted. */
static const char *base_of(struct translation *t, const struct profile_text *written,
                           const struct pattern *pattern)
{
    if (t->checkout && text_after(written->value, "**/"))
        return t->checkout;
    return translation_absolute(t, t->start,
                                &(struct profile_text){pattern->base, .origin = written->origin});
}

int patterns_match(struct translation *t, const profile_texts *patterns, denial_list *matches)
{
    struct map by_base = {0};
    string_list bases = {0};
    size_t components = 0;
    VECTOR_FOREACH (written, patterns) {
        struct pattern pattern;
        if (pattern_parse(t->arena, written->value, written->uses_home ? t->host->home : NULL,
                          &pattern, t->err) < 0)
            return origin_blame(&written->origin, t->err);
        if ((components += pattern.components.count) > COMPONENT_LIMIT)
            return translation_refuse(t, &written->origin,
                                      "the patterns have more than the limit of %d components",
                                      COMPONENT_LIMIT);
        const char *base = base_of(t, written, &pattern);
        if (!base)
            return -1;
        step_list *steps = map_ensure(t->arena, &by_base, base, sizeof(*steps));
        if (!steps->count)
            VECTOR_PUSH(t->arena, &bases, base);
        for (size_t i = 0; i < pattern.components.count; i++) {
            const char *component = pattern.components.items[i];
            VECTOR_PUSH(t->arena, steps,
                        (struct step){component, &written->origin,
                                      .is_last = i + 1 == pattern.components.count,
                                      .crosses_folders = pattern_crosses_folders(component)});
        }
    }
    struct walk walk = {.t = t, .matches = matches};
    VECTOR_FOREACH (base, &bases)
        if (walk_grants(&walk, map_get(&by_base, *base), *base) < 0)
            return -1;
    return 0;
}

#include "learn/grants.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"

bool planner_covers(const struct planner *planner, const char *path, bool writable)
{
    const struct wish *nearest = map_nearest(&planner->granted, path);
    return nearest && (nearest->writable || !writable);
}

void planner_mark_way_to(struct planner *planner, const char *path)
{
    for (path = path_parent(planner->arena, path); !map_get(&planner->on_the_way, path);
         path = path_parent(planner->arena, path))
        map_put(planner->arena, &planner->on_the_way, path, planner);
}

static struct wish *add_wish(struct planner *planner, struct wish wanted)
{
    struct wish *wish = ARENA_NEW(planner->arena, struct wish);
    *wish = wanted;
    VECTOR_PUSH(planner->arena, &planner->wishes, wish);
    planner_mark_way_to(planner, wish->path);
    return wish;
}

struct wish *planner_wish(struct planner *planner, const char *path, bool writable)
{
    path = terrain_cache_around(planner->arena, planner->terrain, path);
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISLNK(status.st_mode))
        return NULL;
    return add_wish(
        planner, (struct wish){path, .writable = writable, .is_folder = S_ISDIR(status.st_mode)});
}

static struct resolution resolve_given(const struct planner *planner, const char *path)
{
    const char *start = planner->terrain->directory ?: "/";
    return terrain_resolve(planner->arena, getpid(), path_absolute(planner->arena, start, path));
}

static void take_grant(struct planner *planner, const struct profile_text *path, bool writable)
{
    struct resolution at = resolve_given(planner, path->value);
    planner_mark_links(planner, &at);
    if (writable || !map_get(&planner->granted, at.path))
        map_put(planner->arena, &planner->granted, at.path,
                add_wish(planner, (struct wish){at.path, .writable = writable, .given = true}));
}

static void take_given(struct planner *planner, const struct profile *given)
{
    VECTOR_FOREACH (path, &given->filesystem.read)
        take_grant(planner, path, false);
    VECTOR_FOREACH (path, &given->filesystem.write)
        take_grant(planner, path, true);
    VECTOR_FOREACH (mount, &given->filesystem.mount)
        take_grant(planner, &mount->inside, mount->writable);
    if (given->config.workdir.value)
        take_grant(planner, &given->config.workdir, true);
    VECTOR_FOREACH (path, &given->filesystem.deny)
        map_put(planner->arena, &planner->denied, resolve_given(planner, path->value).path,
                "filesystem.deny denies it");
}

/* One that the given profile speaks of is its author's choice, and one that the command writes
 * is its output. */
static void close_project_secrets(struct planner *planner)
{
    VECTOR_FOREACH (path, &planner->terrain->project_secrets) {
        const struct file_use *use = map_get(&planner->record->by_path, *path);
        if (planner_covers(planner, *path, false) || map_nearest(&planner->denied, *path) ||
            (use && !use->is_input && (use->made || use->changed)))
            continue;
        map_put(planner->arena, &planner->denied, *path, "it holds keys");
        VECTOR_PUSH(planner->arena, &planner->secrets, *path);
    }
}

static int compare_wishes(const void *a, const void *b)
{
    const struct wish *left = *(struct wish *const *)a, *right = *(struct wish *const *)b;
    return path_compare(left->path, right->path) ?: right->writable - left->writable;
}

void planner_settle(struct planner *planner)
{
    wish_list all = planner->wishes;
    planner->wishes = (wish_list){0};
    planner->granted = (struct map){0};
    if (all.count)
        qsort(all.items, all.count, sizeof(struct wish *), compare_wishes);
    VECTOR_FOREACH (each, &all) {
        struct wish *wish = *each;
        bool is_covered = wish->by_name ? map_get(&planner->granted, wish->path) != NULL
                                        : planner_covers(planner, wish->path, wish->writable);
        if (!wish->given && is_covered)
            continue;
        if (!map_get(&planner->granted, wish->path))
            map_put(planner->arena, &planner->granted, wish->path, wish);
        VECTOR_PUSH(planner->arena, &planner->wishes, wish);
    }
}

static const char *common_folder(struct arena *arena, const char *one, const char *other)
{
    while (!path_below(other, one))
        one = path_parent(arena, one);
    return one;
}

/* Each grant is a mount, and neither a rename nor a hard link crosses from one to another. */
static void join_for_move(struct planner *planner, const struct file_move *move)
{
    const char *common = common_folder(planner->arena, move->from, move->to);
    const struct wish *from = map_nearest(&planner->granted, move->from);
    const struct wish *to = map_nearest(&planner->granted, move->to);
    if (from == to || strstr(text_format(planner->arena, "%s/", common), "/.git/") ||
        planner_covers(planner, common, true))
        return;
    if (from && to && from->writable && to->writable && path_name(common) != common + 1 &&
        terrain_may_fold(planner->arena, planner->terrain, common)) {
        planner_wish(planner, common, true);
        planner_settle(planner);
    } else if (to) {
        lesson_note(planner->lesson,
                    "the command moved or linked files into %s from outside it; in a job that "
                    "answers EXDEV, on which most programs copy",
                    to->path);
    }
}

/* A profile whose job always starts in one folder is not for other checkouts. */
const char *grants_spell(const struct lesson *lesson, const struct terrain *terrain,
                         const char *path)
{
    const char *start = lesson->given->program.cwd.value;
    const char *relative = start && *start == '/' ? NULL : terrain_relative(terrain, path);
    return relative ?: terrain_spell(lesson->arena, terrain, path);
}

static bool can_be_written(const struct planner *planner, const char *path)
{
    const char *rest = (*path == '/' ? path_below(path, planner->terrain->home) : NULL) ?: path;
    return utf8_is_valid(rest, strlen(rest));
}

static void write_down(struct planner *planner, bool writable)
{
    const struct terrain *terrain = planner->terrain;
    string_list paths = {0};
    VECTOR_FOREACH (each, &planner->wishes) {
        const struct wish *wish = *each;
        if (wish->given || wish->writable != writable)
            continue;
        const char *path = grants_spell(planner->lesson, terrain, wish->spelling ?: wish->path);
        if (!can_be_written(planner, path)) {
            lesson_find(planner->lesson, writable ? "write" : "read", path,
                        "a profile holds only UTF-8; rename it, or grant a folder above it");
            continue;
        }
        VECTOR_PUSH(planner->arena, &paths, path);
    }
    string_list_sort(&paths);
    VECTOR_FOREACH (path, &paths)
        lesson_add(planner->lesson, writable ? "filesystem.write" : "filesystem.read", *path);
}

enum start grants_learn(struct lesson *lesson, const struct terrain *terrain,
                        const struct file_record *record, const struct folding *folding)
{
    struct planner planner = {
        .arena = lesson->arena, .lesson = lesson, .terrain = terrain, .record = record};
    take_given(&planner, lesson->given);
    close_project_secrets(&planner);
    planner_read_uses(&planner);
    planner_settle(&planner);
    VECTOR_FOREACH (move, &record->moves)
        join_for_move(&planner, move);
    planner_fold(&planner, folding);
    planner_keep_links(&planner);
    write_down(&planner, false);
    write_down(&planner, true);
    VECTOR_FOREACH (secret, &planner.secrets)
        if (planner_covers(&planner, *secret, false))
            lesson_add(lesson, "filesystem.deny", grants_spell(lesson, terrain, *secret));

    const char *directory = terrain->directory;
    if (!directory || !can_be_written(&planner, grants_spell(lesson, terrain, directory)))
        return START_ABSENT;
    if (planner_covers(&planner, directory, false))
        return START_GRANTED;
    bool is_there = terrain_is_scratch(directory) || map_get(&planner.on_the_way, directory);
    return is_there ? START_ON_THE_WAY : START_ABSENT;
}

#include "profile/compose.h"

#include "base/file.h"
#include "base/path.h"
#include "format/toml.h"
#include "profile/expand.h"
#include "profile/keys.h"
#include "profile/read.h"

struct composer {
    struct arena *arena;
    const struct profile_owner *owner;
    struct profile *result;
    VECTOR(struct stat) added;
    struct error *err;
};

/* A file that is being read, and the one that extends it. */
struct link {
    const struct link *child;
    struct profile_file file;
    struct stat status;
    const char *chain; /* the names of the files up to this one */
    unsigned depth;
};

static void add_numbers(struct arena *arena, const struct profile_key *key,
                        struct profile_numbers *numbers, const struct profile_numbers *later)
{
    bool all = key->empty_means_all &&
               (!later->values.count || (numbers->origin.key && !numbers->values.count));
    VECTOR_EXTEND(arena, &numbers->values, &later->values);
    numbers->origin = later->origin;
    if (all)
        numbers->values.count = 0;
}

static void add_field(struct arena *arena, const struct profile_key *key, void *field,
                      const void *later)
{
    switch (key->type) {
    case PROFILE_SWITCH:
        *(struct profile_switch *)field = *(const struct profile_switch *)later;
        break;
    case PROFILE_NUMBER:
    case PROFILE_SIZE:
        *(struct profile_number *)field = *(const struct profile_number *)later;
        break;
    case PROFILE_NUMBERS:
        add_numbers(arena, key, field, later);
        break;
    case PROFILE_PATH:
    case PROFILE_CHOICE:
    case PROFILE_TIME:
        *(struct profile_text *)field = *(const struct profile_text *)later;
        break;
    case PROFILE_TEXTS:
    case PROFILE_PATHS:
    case PROFILE_PORTS:
    case PROFILE_ENVIRONMENT:
    case PROFILE_SOURCES:
        VECTOR_EXTEND(arena, (profile_texts *)field, (const profile_texts *)later);
        break;
    case PROFILE_MOUNTS:
        VECTOR_EXTEND(arena, (profile_mounts *)field, (const profile_mounts *)later);
        break;
    }
}

/* A lone `deny` opens nothing that an earlier `allow` left out. Only `allow = []` closes again. */
static void add_network_default(struct profile *profile, const struct profile *later)
{
    if (later->network.allows_all_but_denied && !profile->network.allow_list.key)
        profile->network.allows_all_but_denied = true;
    if (!later->network.allow_list.key)
        return;
    profile->network.allow_list = later->network.allow_list;
    profile->network.allows_all_but_denied &= later->network.allow.count > 0;
}

static bool is_in_any(struct arena *arena, const char *path, const profile_texts *folders)
{
    VECTOR_FOREACH (folder, folders)
        if ((*path == '/') == (*folder->value == '/') && !strstr(path, "..") &&
            path_below(path_join(arena, "/", path), path_join(arena, "/", folder->value)))
            return true;
    return false;
}

/* The sum, written as one file, no longer tells that the write grant came later. */
static void drop_overruled_overlays(struct arena *arena, struct profile *profile,
                                    const struct profile *later)
{
    profile_texts kept = {0};
    VECTOR_FOREACH (overlay, &profile->filesystem.overlay)
        if (!is_in_any(arena, overlay->value, &later->filesystem.write) &&
            !is_in_any(arena, overlay->value, &later->filesystem.cache))
            VECTOR_PUSH(arena, &kept, *overlay);
    profile->filesystem.overlay = kept;
}

void profile_add(struct arena *arena, struct profile *profile, const struct profile *later)
{
    if (later->program.exec.value)
        profile->program.args.count = 0;
    add_network_default(profile, later);
    drop_overruled_overlays(arena, profile, later);
    PROFILE_KEY_FOREACH (key) {
        const void *field = (const char *)later + key->offset;
        bool is_off =
            key->type == PROFILE_SWITCH && ((const struct profile_switch *)field)->origin.key;
        if (field != &later->extends && (is_off || profile_row_origin(later, key)))
            add_field(arena, key, profile_field(profile, key), field);
    }
}

static int add_file(struct composer *composer, const struct link *child, const char *argument,
                    enum profile_trust trust, const struct origin *named_at);

static int add_parents(struct composer *composer, const struct link *link,
                       const profile_texts *parents)
{
    struct arena *arena = composer->arena;
    VECTOR_FOREACH (parent, parents) {
        const char *argument = parent->value;
        if (profile_argument_is_path(argument) && link->file.path)
            argument = path_absolute(arena, path_parent(arena, link->file.path), argument);
        enum profile_trust trust = !profile_argument_is_path(argument) ? PROFILE_BY_NAME
                                   : link->file.is_trusted             ? PROFILE_TRUSTED_PATH
                                                                       : PROFILE_CHOSEN;
        if (add_file(composer, link, argument, trust, &parent->origin) < 0)
            return -1;
    }
    return 0;
}

/* Returns whether the file is yet to be added. */
static int check_link(struct composer *composer, const struct link *link)
{
    for (const struct link *child = link->child; child; child = child->child)
        if (file_is_same(&child->status, &link->status))
            return error_set(
                composer->err,
                "the profiles extend each other in a circle: %s; remove one of these entries",
                link->chain);
    if (link->child && !S_ISREG(link->status.st_mode))
        return error_set(composer->err, "%s is not a regular file", link->file.name);
    if (link->depth > EXTENDS_DEPTH_LIMIT)
        return error_set(composer->err, "the profiles are nested deeper than the limit of %d: %s",
                         EXTENDS_DEPTH_LIMIT, link->chain);
    VECTOR_FOREACH (added, &composer->added)
        if (file_is_same(added, &link->status))
            return false;
    if (composer->added.count == PROFILE_FILE_LIMIT)
        return error_set(composer->err, "there are more than the limit of %d profiles",
                         PROFILE_FILE_LIMIT);
    return true;
}

static int read_file(struct composer *composer, const struct link *link, int fd,
                     struct profile *profile)
{
    struct arena *arena = composer->arena;
    const struct origin place = {.file = link->file.name,
                                 .chain = link->child ? link->chain : NULL,
                                 .is_ready = link->file.is_ready};
    struct buffer text = link->file.text;
    if ((!text.data &&
         fd_read_all(arena, fd, place.file, TOML_SIZE_LIMIT, &text, composer->err) < 0) ||
        profile_parse_at(arena, &place, text.data, text.length, profile, composer->err) < 0)
        return -1;
    return profile_expand(arena, profile, composer->owner->home, composer->err);
}

static int add_file(struct composer *composer, const struct link *child, const char *argument,
                    enum profile_trust trust, const struct origin *named_at)
{
    struct arena *arena = composer->arena;
    struct error *err = composer->err;
    struct link link = {.child = child, .depth = child ? child->depth + 1 : 0};
    AUTO_CLOSE int fd =
        profile_open(arena, argument, trust, child, composer->owner, &link.file, err);
    if (fd < 0 || (fstat(fd, &link.status) < 0 && error_errno(err, "examine %s", argument) < 0))
        return origin_blame(named_at, err);
    link.chain = child ? text_format(arena, "%s > %s", child->chain, path_name(link.file.name))
                       : path_name(link.file.name);
    int is_new = check_link(composer, &link);
    if (is_new < 0)
        return origin_blame(named_at, err);
    /* Under each of its names, as a job could change any of them. */
    if (link.file.path)
        VECTOR_PUSH(arena, &composer->result->files, link.file.path);
    if (!child)
        composer->result->file = link.file.path;
    if (!is_new)
        return 0;

    struct profile own;
    VECTOR_PUSH(arena, &composer->added, link.status);
    if (read_file(composer, &link, fd, &own) < 0 || add_parents(composer, &link, &own.extends) < 0)
        return -1;
    profile_add(arena, composer->result, &own);
    VECTOR_PUSH(arena, &composer->result->order, link.file.name);
    return 0;
}

int profile_compose(struct arena *arena, const string_list *arguments, enum profile_trust trust,
                    const struct profile_owner *owner, struct profile *profile, struct error *err)
{
    *profile = (struct profile){0};
    struct composer composer = {.arena = arena, .owner = owner, .result = profile, .err = err};
    VECTOR_FOREACH (argument, arguments)
        if (add_file(&composer, NULL, *argument, trust, NULL) < 0)
            return -1;
    return 0;
}

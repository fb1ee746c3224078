/*
 * A view is what a process sees of files: a tree of places, some of which are mounts. The host, a
 * chroot, an engine's container and the sandbox made from any of them are all views, so one
 * resolver serves for all.
 */
#pragma once

#include "base/map.h"
#include "oci/mount.h"
#include "profile/profile.h"
#include "translate/host.h"

enum place_kind {
    PLACE_PLAIN, /* on the way to another place; the mount above says what is there */
    PLACE_LINK,  /* a link to make again, unless the mount above shows it anyway */
    /* The rest are mounts. */
    PLACE_TREE,   /* a folder or file of the host */
    PLACE_OWN,    /* a file system of the container's own: proc, a tmpfs */
    PLACE_FOLDER, /* read-only, and empty but for the places in it */
    PLACE_FILE,   /* read-only, with content that we wrote */
    PLACE_MASK,   /* closed, with all that is below it */
};

struct content {
    enum place_kind kind;
    mode_t type;
    const char *source; /* on the host: of a tree, or what an own file system hides or copies */
    const char *text;   /* the target of a link, the content of a file */
    const struct oci_mount *mount; /* the base config's entry, whose options are kept */
    const struct origin *origin;   /* the rule that asked for it */
    bool writable;
    bool always;        /* needs no grant */
    bool granted;       /* gets a Landlock rule */
    bool sockets;       /* the host's sockets in it may be reached */
    bool immovable;     /* must not be moved aside by renaming a folder above it */
    bool by_link;       /* granted through a link that may be planted, and so not by its name */
    bool by_annotation; /* only a profile that may not loosen the one before it names this path */
    bool closed_by_landlock; /* as well as by its mask */
    bool image;              /* of an engine's root file system, which only the container changes */
};

struct place {
    const char *path;
    struct place *parent, *first_child, *next_sibling;
    struct content is;
    bool covered_mount_point; /* a plain folder that must not be renamed: see mounts.c */
    const char *original; /* where a generated file also lies, in the root's own mount; or NULL */
    const char *skeleton; /* where the places in it are laid out among the bundle's files */
};
typedef VECTOR(struct place *) place_list;

struct view {
    struct arena *arena;
    struct host *host;
    struct map by_path;
    place_list places;
};

/* A view that holds nothing but its root. */
struct view *view_new(struct arena *arena, struct host *host, struct content root);

/* The host's files, as they are. */
struct view *view_of_host(struct arena *arena, struct host *host);

struct place *view_find(const struct view *view, const char *path);
/* Finds the place, or adds it and the folders above it as plain ones. */
struct place *view_reach(struct view *view, const char *path);
struct place *view_put(struct view *view, const char *path, struct content content);
/* Puts a file of ours there, which needs no grant and cannot be moved aside. */
void view_generate(struct view *view, const char *path, const char *text);
/* Closes `path`, whose mount point is or will be of this type. */
void view_mask(struct view *view, const char *path, mode_t type, const struct origin *origin);

/* The places that no mask hides, each folder before what is in it. */
place_list view_sorted(const struct view *view);

/* The mount that decides what `path` is. */
struct place *view_mount_of(const struct view *view, const char *path);

static inline bool place_is_mount(const struct place *place)
{
    return place->is.kind >= PLACE_TREE;
}

/* Whether a write grant names it, which lifts the protection that it has by default. */
static inline bool place_is_written_by_name(const struct place *place)
{
    const struct content *is = &place->is;
    return is->origin && is->writable && !is->by_link && !is->by_annotation;
}
/* The mount on which this place sits. NULL for the root. */
struct place *place_enclosing(const struct place *place);
/* The host path that `mount` shows at `path`, or NULL if it shows none. */
const char *place_source(struct arena *arena, const struct place *mount, const char *path);
/* The type of an own file system, or "". */
const char *place_filesystem(const struct place *place);
/* What a tree shows at `path`, as a mount of its own with the same access. */
struct content tree_part(struct arena *arena, const struct place *tree, const char *path,
                         mode_t type);

/* A link that was followed, or a folder that was left by "..". */
struct waypoint {
    const char *path, *source;
    const char *target; /* NULL for a folder */
    bool last;          /* the path as written names this link itself */
};

struct resolution {
    const char *path;   /* without links; what is missing of it is kept as written */
    const char *source; /* on the host, or NULL */
    struct place *mount;
    struct host_file file;
    VECTOR(struct waypoint) waypoints;
};

/* Follows an absolute path as the kernel would for a process that has this view. */
struct resolution view_resolve(const struct view *view, const char *path);

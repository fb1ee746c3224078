/*
 * A view is the files that a process sees: a tree of places, which are paths that something has
 * been said about. The nearest mount at or above a path decides what is there. The host, a chroot,
 * an engine's container and the sandbox made from any of them are all views, with one resolver.
 */
#pragma once

#include "base/map.h"
#include "oci/mount.h"
#include "profile/profile.h"
#include "translate/host.h"

enum place_kind {
    PLACE_PLAIN, /* no mount: the mount above it says what is there */
    PLACE_LINK,  /* a symbolic link, made anew unless the mount above shows it anyway */
    /* The rest are mounts. */
    PLACE_TREE,   /* a bind mount of a folder or file of the host */
    PLACE_OWN,    /* a file system of the container's own: proc, a tmpfs */
    PLACE_FOLDER, /* read-only, and empty but for the places in it */
    PLACE_FILE,   /* read-only, with content that we wrote */
    PLACE_MASK,   /* a mount that nobody can open, which hides all below it */
};

struct content {
    enum place_kind kind;
    mode_t type;
    const char *source; /* on the host: of a tree, or what an own file system hides or copies */
    const char *text;   /* the target of a link, the content of a file */
    const struct oci_mount *mount; /* the base config's entry, whose options are kept */
    const struct origin *origin;   /* the rule that asked for it */
    bool writable;
    bool overlay; /* the job may change it though it is not writable, as its changes vanish */
    bool needs_no_grant;     /* such as /proc: it stays in the view though nothing grants it */
    bool granted;            /* gets a Landlock rule */
    bool sockets;            /* the host's sockets in it may be reached */
    bool immovable;          /* must not be moved aside by renaming a folder above it */
    bool by_link;            /* granted only through a link that a job could have made */
    bool by_annotation;      /* granted only by an annotation's profile, which may not loosen */
    bool closed_by_landlock; /* as well as by its mask */
    bool image;              /* part of an engine's root, which only the container changes */
};

struct place {
    const char *path;
    struct place *parent, *first_child, *next_sibling;
    struct content is;
    bool covered_mount_point; /* a folder kept from being renamed: see cover_mount_points */
    const char *original; /* where the watcher finds a generated file to bind it again; or NULL */
    const char *skeleton; /* the bundle's folder in which its children's mount points are made */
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

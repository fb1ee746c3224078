/*
 * A path that a mount protects, inside a folder that the host can change. The kernel drops the
 * mount if the host replaces the file, so a watcher is given the list of them.
 */
#pragma once

#include "format/json_reader.h"

enum protection {
    PROTECT_FOLDER, /* on the way to the others */
    PROTECT_NAME,   /* such as a link: it must go on meaning what it does */
    PROTECT_READ_ONLY,
    PROTECT_GIT_CONFIG, /* read-only too */
    PROTECT_GENERATED,
    PROTECT_DENIED,
    /* These two need no mount. */
    PROTECT_BY_LANDLOCK,  /* denied */
    PROTECT_SPLIT_FOLDER, /* above such a denial, and so granted file by file */
};

struct protected_path {
    enum protection kind;
    const char *path;     /* as the container sees it */
    const char *source;   /* on the host */
    const char *original; /* of a generated file, in the root's own mount, beneath the others */
    bool is_folder;
    bool in_write_grant;
};
typedef VECTOR(struct protected_path) protected_paths; /* a folder comes before what is in it */

struct json *protected_path_to_json(struct arena *arena, const struct protected_path *path);
struct protected_path protected_path_read(struct json_reader *reader, const struct json *object);

#include "oci/protected_path.h"

static const struct named_value kinds[] = {
    [PROTECT_FOLDER] = {"folder", PROTECT_FOLDER},
    [PROTECT_NAME] = {"name", PROTECT_NAME},
    [PROTECT_READ_ONLY] = {"readOnly", PROTECT_READ_ONLY},
    [PROTECT_GIT_CONFIG] = {"gitConfig", PROTECT_GIT_CONFIG},
    [PROTECT_GENERATED] = {"generated", PROTECT_GENERATED},
    [PROTECT_DENIED] = {"denied", PROTECT_DENIED},
    [PROTECT_BY_LANDLOCK] = {"byLandlock", PROTECT_BY_LANDLOCK},
    [PROTECT_SPLIT_FOLDER] = {"splitFolder", PROTECT_SPLIT_FOLDER},
    {0},
};

struct json *protected_path_to_json(struct arena *arena, const struct protected_path *path)
{
    struct json *object = json_object(arena);
    json_add(object, "kind", json_string(arena, kinds[path->kind].name));
    json_add(object, "path", json_string(arena, path->path));
    json_add(object, "source", json_string(arena, path->source));
    if (path->original)
        json_add(object, "original", json_string(arena, path->original));
    if (path->is_folder)
        json_add(object, "isFolder", json_bool(arena, true));
    if (path->in_write_grant)
        json_add(object, "inWriteGrant", json_bool(arena, true));
    return object;
}

struct protected_path protected_path_read(struct json_reader *reader, const struct json *object)
{
    object = json_read_object(reader, object, NULL);
    return (struct protected_path){
        .kind = (enum protection)json_read_named(reader, object, "kind", kinds, PROTECT_NAME),
        .path = json_need_path(reader, object, "path"),
        .source = json_need_path(reader, object, "source"),
        .original = json_read_string(reader, object, "original") ?: "",
        .is_folder = json_read_bool(reader, object, "isFolder"),
        .in_write_grant = json_read_bool(reader, object, "inWriteGrant"),
    };
}

/* A mount entry, both as a profile's VIRTUAL:HOST and as an item of a config's `mounts`. */
#include "base/path.h"
#include "fuzz.h"
#include "oci/mount.h"
#include "profile/expand.h"
#include "profile/values.h"

static void as_in_a_profile(const char *text)
{
    const struct origin origin = {"input", 1, 1, .key = "filesystem.mount"};
    struct profile profile = {0};
    if (!accepted(profile_store(arena, &profile, profile_key_find(origin.key), text, &origin, err)))
        return;

    const struct profile_mount *mount = profile.filesystem.mount.items;
    const char *mode =
        text_after(text, text_format(arena, "%s:%s", mount->inside.value, mount->host.value));
    REQUIRE(mode && *mount->inside.value && *mount->host.value);
    REQUIRE(mount->writable ? !*mode || text_equal(mode, ":rw") : text_equal(mode, ":ro"));
    if (accepted(profile_expand(arena, &profile, "/home/a", err)))
        require_round_trip(&profile, "/home/a");
}

static void as_in_a_config(const struct json *entry)
{
    struct json_reader reader = {arena, err, false};
    struct oci_mount mount;
    oci_mount_read(&reader, entry, &mount);
    if (!accepted(-reader.failed))
        return;
    REQUIRE(text_equal(mount.destination, path_join(arena, "/", mount.destination)));
    REQUIRE(!mount.bind || mount.remount || (mount.source && *mount.source));
    REQUIRE(!mount.uids.count == !mount.gids.count);
    VECTOR_FOREACH (extent, &mount.uids)
        REQUIRE(id_extent_is_valid(extent));
    oci_mount_parameter(&mount, "mode");
}

void fuzz(char *input, size_t length)
{
    as_in_a_profile(input);
    const struct json *entry = parse_json(input, length);
    if (entry)
        as_in_a_config(entry);
}

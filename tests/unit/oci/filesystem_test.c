#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "oci/filesystem.h"
#include "unit.h"

#define NAMESPACES "'namespaces': [{'type': 'mount'}]"
#define WITH_MOUNT(fields)                          \
    "{'root': {'path': 'r'}, 'linux': {" NAMESPACES \
    "}, 'mounts': [{'destination': 'a//b/', " fields "}]}"
#define WITH_OPTIONS(options) WITH_MOUNT("'type': 'tmpfs', 'source': 's', 'options': [" options "]")
#define WITH_LINUX(fields) "{'root': {'path': 'r'}, 'linux': {" fields "}}"
#define RANGE "[{'containerID': 0, 'hostID': 1000, 'size': 2}]"

static struct oci_filesystem filesystem;

static int read_config(const char *text)
{
    struct json_reader reader = {.arena = arena, .err = err};
    oci_filesystem_read(&reader, unit_json(text), &filesystem);
    return reader.failed ? -1 : 0;
}

static const struct oci_mount *read_mount(const char *text)
{
    assert_ok(read_config(text));
    return &filesystem.mounts.items[0];
}

TEST(a_relative_destination_starts_at_the_root)
{
    ck_assert_str_eq(read_mount(WITH_OPTIONS(""))->destination, "/a/b");
}

TEST(the_last_of_opposite_options_wins)
{
    const struct oci_mount *mount =
        read_mount(WITH_OPTIONS("'ro', 'rw', 'exec', 'noexec', 'noatime', 'strictatime'"));
    ck_assert_uint_eq(mount->attributes.set, MOUNT_ATTR_NOEXEC | MOUNT_ATTR_STRICTATIME);
    ck_assert_uint_eq(mount->attributes.clear, MOUNT_ATTR_RDONLY | MOUNT_ATTR__ATIME);
}

TEST(recursive_options_are_kept_apart)
{
    const struct oci_mount *mount = read_mount(WITH_OPTIONS("'rbind', 'nodev', 'rro', 'rslave'"));
    ck_assert(mount->bind && mount->recursive);
    ck_assert_uint_eq(mount->attributes.set, MOUNT_ATTR_NODEV);
    ck_assert_uint_eq(mount->recursive_attributes.set, MOUNT_ATTR_RDONLY);
    ck_assert_uint_eq(mount->propagation.items[0], MS_SLAVE | MS_REC);
}

TEST(other_options_are_for_the_file_system)
{
    const struct oci_mount *mount =
        read_mount(WITH_OPTIONS("'size=1m', 'nodev', 'sync', 'size=2m'"));
    ck_assert_str_eq(text_join(arena, &mount->parameters, ","), "size=1m,sync,size=2m");
    ck_assert_str_eq(oci_mount_parameter(mount, "size"), "2m");
    ck_assert_ptr_null(oci_mount_parameter(mount, "siz"));
}

TEST(mappings_alone_make_a_mount_idmapped)
{
    const struct oci_mount *mount = read_mount(WITH_MOUNT(
        "'type': 'bind', 'source': 's', 'uidMappings': " RANGE ", 'gidMappings': " RANGE));
    ck_assert_int_eq(mount->idmap, MOUNT_IDMAP_TOP);
}

TEST(a_device_takes_only_the_permissions_of_its_file_mode)
{
    assert_ok(read_config(WITH_LINUX(NAMESPACES ", 'devices': [{'path': '/dev/a', 'type': 'b',"
                                                "'major': 8, 'minor': 1, 'fileMode': 8624}]")));
    ck_assert_uint_eq(filesystem.devices.items[0].mode, S_IFBLK | 0660);
    ck_assert_uint_eq(filesystem.devices.items[0].number, makedev(8, 1));
}

static const char *const refusals[][2] = {
    {"{}", "root: is required"},
    {"{'root': {'path': ''}}", "root.path: must not be empty"},
    {WITH_LINUX("'maskedPaths': ['proc']"), "linux.maskedPaths[0]: must be an absolute path"},
    {WITH_LINUX("'readonlyPaths': ['proc']"), "linux.readonlyPaths[0]: must be an absolute path"},
    {WITH_LINUX("'rootfsPropagation': 'ro'"), "linux.rootfsPropagation"},
    {WITH_LINUX("'devices': [{'path': '/d', 'type': 'c'}]"), "linux.devices[0].major"},
    {WITH_LINUX("'devices': [{'path': '/d', 'type': 'x'}]"), "linux.devices[0].type"},
    {WITH_MOUNT("'source': 's'"), "mounts[0].type: is required"},
    {WITH_MOUNT("'type': 'bind'"), "mounts[0].source: is required"},
    {WITH_OPTIONS("'bind', 'readonly'"), "\"readonly\" is not an option of a bind mount"},
    {WITH_OPTIONS("'bind', 'tmpcopyup'"), "tmpcopyup is only for"},
    {WITH_MOUNT("'type': 'cgroup', 'options': ['cpu']"), "\"cpu\" is not supported"},
    {WITH_OPTIONS("'bind', 'idmap=uids=0-1-1'"), "needs both"},
    {WITH_OPTIONS("'bind', 'idmap=uids=@0-1-1;gids=0-1-1'"), "in place of @"},
    {WITH_OPTIONS("'bind', 'idmap=uids=0-1-0;gids=0-1-1'"), "options[1]"},
    {WITH_OPTIONS("'bind', 'idmap='"), "options[1]"},
    {WITH_OPTIONS("'bind', 'idmap=uids=0-1-1', 'idmap=gids=0-1-1'"), "give them once"},
    {WITH_OPTIONS("'idmap'"), "only a new bind mount"},
    {WITH_MOUNT("'type': 'bind', 'source': 's', 'uidMappings': " RANGE), "needs both"},
};

LOOP_TEST(a_wrong_config_is_refused_with_its_place, ARRAY_LENGTH(refusals))
{
    ck_assert_int_lt(read_config(refusals[_i][0]), 0);
    assert_message(refusals[_i][1]);
}

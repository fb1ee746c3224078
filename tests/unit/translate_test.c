/* The translator against a made-up host, for the machines and kernels that we do not have. */
#include <sys/stat.h>

#include "base/json_text.h"
#include "base/path.h"
#include "oci/confinement.h"
#include "profile/read.h"
#include "translate/translate.h"
#include "unit.h"

static const struct {
    const char *path;
    struct host_file file;
} files[] = {
    {"/", {.type = S_IFDIR}},
    {"/dev", {.type = S_IFDIR}},
    {"/dev/sda", {.type = S_IFBLK}},
    {"/init", {.type = S_IFREG}},
    {"/loop", {.type = S_IFLNK, .target = "loop"}},
    {"/ro", {.type = S_IFDIR}},
    {"/ro/agent", {.type = S_IFSOCK}},
    {"/ro/disk", {.type = S_IFDIR}},
    {"/ro/secret", {.type = S_IFREG}},
    {"/ws", {.type = S_IFDIR}},
    {"/ws/a", {.type = S_IFDIR}},
    {"/ws/a/deep", {.type = S_IFSOCK}},
    {"/ws/near", {.type = S_IFSOCK}},
};

static bool has_cgroups;

static const struct host_file *examine(struct host *host, const char *path)
{
    (void)host;
    static const struct host_file missing = {.problem = ENOENT};
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        if (text_equal(files[i].path, path))
            return &files[i].file;
    return &missing;
}

static int list(struct host *host, const char *path, folder_entries *entries, struct error *error)
{
    (void)host, (void)error;
    *entries = (folder_entries){0};
    for (size_t i = 1; i < ARRAY_LENGTH(files); i++)
        if (text_equal(path_parent(arena, files[i].path), path))
            VECTOR_PUSH(arena, entries,
                        (struct folder_entry){path_name(files[i].path), files[i].file.type});
    return 0;
}

static bool may_change(struct host *host, const char *path)
{
    (void)host;
    return path_below(path, "/ws");
}

static const mount_table *mounts(struct host *host, struct error *error)
{
    (void)host;
    const char *text = "1 0 8:1 / / rw - ext4 a rw\n2 1 8:2 / /ro/disk rw - ext4 b rw\n";
    mount_table *table = ARENA_NEW(arena, mount_table);
    assert_ok(mountinfo_parse(arena, text_copy(arena, text, strlen(text)), table, error));
    return table;
}

static int sockets(struct host *host, string_list *paths, struct error *error)
{
    (void)host, (void)error;
    *paths = text_split(arena, "/ro/agent /ws/a/deep /ws/near /gone", ' ');
    return 0;
}

static bool can_limit(struct host *host, const char *controller)
{
    (void)host, (void)controller;
    return has_cgroups;
}

static struct translated result;

static int translate_text(int landlock_abi, enum translate_target target, const char *text)
{
    struct host host = {
        .user = "ada",
        .home = "/ws",
        .shell = "/bin/sh",
        .uid = 1000,
        .gid = 1000,
        .directory = "/",
        .open_files = {1024, 4096},
        .tasks = {10000, 10000},
        .landlock_abi = landlock_abi,
        .examine = examine,
        .list = list,
        .may_change = may_change,
        .mounts = mounts,
        .sockets = sockets,
        .can_limit = can_limit,
    };
    struct profile profile;
    assert_ok(profile_parse(arena, "p.toml", text, strlen(text), &profile, err));
    struct translate_request request = {
        .target = target, .policy = &profile, .init_program = "/init"};
    VECTOR_PUSH(arena, &request.command, "true");
    return translate(arena, &host, &request, &result, err);
}

static const char *text_of(const struct json *value)
{
    return value ? json_format(arena, value, JSON_COMPACT) : "";
}

static const char *mount_member(const char *destination, const char *key)
{
    JSON_FOREACH (mount, json_get(result.config, "mounts"))
        if (text_equal(json_get(mount, "destination")->text, destination))
            return text_of(json_get(mount, key));
    return "";
}

static const char *platform_member(const char *key)
{
    return text_of(json_get(json_get(result.config, "linux"), key));
}

static const char *confinement(void)
{
    return json_get(json_get(result.config, "annotations"), CONFINEMENT_ANNOTATION)->text;
}

TEST(landlock_holds_a_missing_denial_in_a_read_grant)
{
    assert_ok(translate_text(9, TARGET_OWN, "filesystem = {read = ['/ro'], deny = ['/ro/new']}"));
    ck_assert_str_eq(mount_member("/ro", "source"), "\"/ro\"");
    ck_assert_ptr_nonnull(strstr(confinement(), "\"except\":[\"/ro/new\"]"));
    ck_assert_uint_eq(result.anchors.count, 0);
}

TEST(without_landlock_the_read_grant_is_rebuilt_entry_by_entry)
{
    assert_ok(translate_text(0, TARGET_OWN, "filesystem = {read = ['/ro'], deny = ['/ro/new']}"));
    ck_assert_str_eq(mount_member("/ro", "source"), "");
    ck_assert_str_eq(mount_member("/ro/secret", "source"), "\"/ro/secret\"");
    ck_assert_ptr_null(strstr(confinement(), "fileRules"));
}

TEST(before_landlock_knows_sockets_those_not_handed_over_are_masked)
{
    const char *profile = "filesystem = {read = ['/ro'], write = ['/ws']}";
    assert_ok(translate_text(2, TARGET_OWN, profile));
    ck_assert_ptr_nonnull(strstr(platform_member("maskedPaths"), "\"/ro/agent\",\"/ws/a/deep\"]"));
    assert_ok(translate_text(9, TARGET_OWN, profile));
    ck_assert_ptr_null(strstr(platform_member("maskedPaths"), "/ro/agent"));
}

TEST(a_read_only_device_needs_landlock)
{
    assert_ok(translate_text(2, TARGET_OWN, "filesystem.read = ['/dev/sda']"));
    ck_assert_int_lt(translate_text(0, TARGET_OWN, "filesystem.read = ['/dev/sda']"), 0);
    assert_message("p.toml:1:20: filesystem.read: /dev/sda is a device");
}

TEST(a_stock_runtime_is_told_each_mount_below_a_read_grant)
{
    assert_ok(translate_text(9, TARGET_STOCK, "filesystem.read = ['/ro']"));
    ck_assert_ptr_null(strstr(mount_member("/ro", "options"), "rro"));
    ck_assert_ptr_nonnull(strstr(mount_member("/ro/disk", "options"), "\"ro\""));
    assert_ok(translate_text(9, TARGET_OWN, "filesystem.read = ['/ro']"));
    ck_assert_ptr_nonnull(strstr(mount_member("/ro", "options"), "rro"));
}

TEST(a_missing_denial_in_a_write_grant_is_anchored_from_the_top_down)
{
    assert_ok(
        translate_text(9, TARGET_OWN, "filesystem = {write = ['/ws'], deny = ['/ws/a/b/c']}"));
    string_list paths = {0};
    VECTOR_FOREACH (anchor, &result.anchors)
        VECTOR_PUSH(arena, &paths, anchor->path);
    ck_assert_str_eq(text_join(arena, &paths, " "), "/ws/a /ws/a/b /ws/a/b/c");
    ck_assert_str_eq(mount_member("/ws/a/b", "source"), "\"/ws/a/b\"");
}

TEST(memory_goes_to_a_cgroup_or_else_to_the_init)
{
    has_cgroups = true;
    assert_ok(translate_text(9, TARGET_OWN, "limits.memory = '1M'"));
    ck_assert_str_eq(platform_member("resources"),
                     "{\"memory\":{\"limit\":1048576,\"swap\":1048576}}");
    ck_assert_ptr_null(strstr(confinement(), "\"memory\""));

    has_cgroups = false;
    assert_ok(translate_text(9, TARGET_OWN, "limits.memory = '1M'"));
    ck_assert_str_eq(platform_member("resources"), "");
    ck_assert_ptr_nonnull(strstr(confinement(), "\"memory\":1048576"));
}

TEST(a_loop_of_links_is_an_error)
{
    ck_assert_int_lt(translate_text(9, TARGET_OWN, "filesystem.read = ['/loop']"), 0);
    assert_message("Too many levels of symbolic links");
}

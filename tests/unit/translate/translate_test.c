/* The translator against a made-up host, for the machines and kernels that we do not have. */
#include <sys/stat.h>

#include "base/path.h"
#include "format/json_text.h"
#include "made_up_host.h"
#include "oci/confinement.h"
#include "profile/read.h"
#include "translate/translate.h"
#include "unit.h"

static struct translated result;

static int translate_text(int landlock_abi, enum translate_target target, const char *text)
{
    struct host host = made_up_host(arena, landlock_abi);
    struct profile profile;
    assert_ok(profile_parse(arena, "p.toml", text, strlen(text), &profile, err));
    struct translate_request request = {
        .target = target, .policy = &profile, .program = "/init", .init_program = "/init"};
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
    ck_assert_uint_eq(result.placeholders.count, 0);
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

TEST(a_missing_denial_in_a_write_grant_gets_placeholders_from_the_top_down)
{
    assert_ok(
        translate_text(9, TARGET_OWN, "filesystem = {write = ['/ws'], deny = ['/ws/a/b/c']}"));
    string_list paths = {0};
    VECTOR_FOREACH (placeholder, &result.placeholders)
        VECTOR_PUSH(arena, &paths, placeholder->path);
    ck_assert_str_eq(text_join(arena, &paths, " "), "/ws/a /ws/a/b /ws/a/b/c");

    /* The folders are mounted on in a first copy of the grant, which the second covers. */
    paths = (string_list){0};
    JSON_FOREACH (mount, json_get(result.config, "mounts"))
        if (path_below(json_get(mount, "destination")->text, "/ws"))
            VECTOR_PUSH(arena, &paths, json_get(mount, "destination")->text);
    ck_assert_str_eq(text_join(arena, &paths, " "), "/ws /ws/a/b /ws/a /ws /ws/a/b/c");
}

TEST(memory_goes_to_a_cgroup_or_else_to_the_init)
{
    has_cgroups = true;
    assert_ok(translate_text(9, TARGET_OWN, "limits.memory = '1M'"));
    ck_assert_str_eq(platform_member("resources"),
                     "{\"memory\":{\"limit\":1048576,\"swap\":1048576}}");
    ck_assert_ptr_null(strstr(confinement(), "memoryFolders"));

    has_cgroups = false;
    assert_ok(translate_text(9, TARGET_OWN, "limits.memory = '1M'"));
    ck_assert_str_eq(platform_member("resources"), "");
    ck_assert_ptr_nonnull(strstr(confinement(), "\"memory\":1048576"));
}

TEST(an_engine_loses_the_devices_that_lead_to_disks_and_keeps_the_rest)
{
    const char *base = "{\"root\": {\"path\": \"/ro\"},"
                       " \"process\": {\"cwd\": \"/\", \"args\": [\"true\"]},"
                       " \"linux\": {\"namespaces\": [{\"type\": \"mount\"}], \"devices\": ["
                       "  {\"path\": \"/dev/scanner\", \"type\": \"c\", \"major\": 21},"
                       "  {\"path\": \"/dev/ng0n1\", \"type\": \"c\"},"
                       "  {\"path\": \"/dev/bsg/0:0:0:0\", \"type\": \"c\"},"
                       "  {\"path\": \"/dev/sgx_enclave\", \"type\": \"c\"}]}}";
    struct host host = made_up_host(arena, 9);
    const struct translate_request request = {
        .policy = &(struct profile){0},
        .base = json_parse(arena, "config.json", base, strlen(base), err),
    };
    assert_ok(translate(arena, &host, &request, &result, err));
    ck_assert_str_eq(platform_member("devices"),
                     "[{\"path\":\"/dev/sgx_enclave\",\"type\":\"c\"}]");
}

TEST(a_loop_of_links_is_an_error)
{
    ck_assert_int_lt(translate_text(9, TARGET_OWN, "filesystem.read = ['/loop']"), 0);
    assert_message(strerror(ELOOP));
}

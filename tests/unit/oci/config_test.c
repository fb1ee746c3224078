#include <fcntl.h>

#include "cgroup/device_rules.h"
#include "cgroup/settings.h"
#include "format/json_text.h"
#include "oci/config.h"
#include "oci/seccomp_rules.h"
#include "unit.h"

/* The texts have single quotes, for the eye. Each part starts with a comma, or is empty. */
struct config_parts {
    const char *top, *process, *platform, *namespaces;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static int read_config(struct config_parts parts, struct oci_config *config)
{
    char *text = text_format(arena,
                             "{'ociVersion': '1.3.0', 'root': {'path': 'rootfs'}%s,"
                             " 'process': {'args': ['sh'], 'cwd': '/'%s},"
                             " 'linux': {'namespaces': [{'type': 'mount'}%s]%s}}",
                             or_empty(parts.top), or_empty(parts.process),
                             or_empty(parts.namespaces), or_empty(parts.platform));
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    const struct json *document = json_parse(arena, "config", text, strlen(text), err);
    ck_assert_msg(document, "%s", err->message);
    return oci_config_read(arena, document, config, err);
}

#define NETWORK ", {'type': 'network'}"
#define USER ", {'type': 'user'}"
#define ONE_ID "[{'containerID': 0, 'hostID': 9, 'size': 1}]"

static const struct {
    struct config_parts parts;
    const char *message;
} refusals[] = {
    {{.top = ", 'hostname': 'a'"}, "hostname: would change the host"},
    {{.top = ", 'vm': {'kernel': {}}"}, "vm: only Linux"},
    {{.top = ", 'annotations': {'a': 1}"}, "annotations.a: must be a string"},
    {{.top = ", 'annotations': {'': 'a'}"}, "annotations: a key must not be empty"},
    {{.top = ", 'annotations': {'" CONFINEMENT_ANNOTATION "': '[]'}"}, CONFINEMENT_ANNOTATION},
    {{.top = ", 'annotations': {'" CONFINEMENT_ANNOTATION "': '{\\'init\\': true}'}"},
     "init: needs process.noNewPrivileges"},
    {{.top = ", 'hooks': {'poststop': [{'path': 'sh'}]}"},
     "hooks.poststop[0].path: must be an abs"},
    {{.top = ", 'hooks': {'prestart': [{'path': '/a', 'timeout': 0}]}"}, "prestart[0].timeout"},
    {{.process = ", 'env': ['A=1', 'B']"}, "process.env[1]: must have the form"},
    {{.process = ", 'user': {'uid': 4294967295}"}, "process.user.uid"},
    {{.process = ", 'user': {'additionalGids': [null]}"}, "additionalGids[0]: is required"},
    {{.process = ", 'oomScoreAdj': 1001"}, "process.oomScoreAdj"},
    {{.process = ", 'capabilities': {'effective': ['CAP_KILL']}"}, "capabilities.effective"},
    {{.process = ", 'rlimits': [{'type': 'RLIMIT_X', 'soft': 1, 'hard': 1}]"}, "rlimits[0].type"},
    {{.process = ", 'rlimits': [{'type': 'RLIMIT_AS', 'soft': 2, 'hard': 1}]"}, "rlimits[0].soft"},
    {{.process = ", 'rlimits': [{'type': 'RLIMIT_AS', 'soft': 1, 'hard': 1},"
                 " {'type': 'RLIMIT_AS', 'soft': 1, 'hard': 1}]"},
     "RLIMIT_AS is listed twice"},
    {{.process = ", 'scheduler': {'policy': 'SCHED_ISO'}"}, "process.scheduler.policy"},
    {{.process = ", 'ioPriority': {'priority': 1}"}, "process.ioPriority.class: is required"},
    {{.process = ", 'execCPUAffinity': {'final': '3-1'}"}, "process.execCPUAffinity.final"},
    {{.namespaces = NETWORK NETWORK}, "linux.namespaces[2].type: \"network\" is listed twice"},
    {{.namespaces = ", {'type': 'pid', 'path': 'a'}"}, "linux.namespaces[1].path"},
    {{.namespaces = USER}, "linux.uidMappings: is required"},
    {{.platform = ", 'uidMappings': " ONE_ID}, "linux.uidMappings: needs a \"user\" entry"},
    {{.process = ", 'user': {'uid': 1}",
      .namespaces = USER,
      .platform = ", 'uidMappings': " ONE_ID ", 'gidMappings': " ONE_ID},
     "process.user.uid: 1 is not in linux.uidMappings"},
    {{.platform = ", 'sysctl': {'net.ipv4.ip_forward': '1'}"}, "add a \"network\" entry"},
    {{.platform = ", 'sysctl': {'kernel.core_pattern': 'a'}"}, "belongs to no namespace"},
    {{.platform = ", 'sysctl': {'net/../kernel/panic': '1'}", .namespaces = NETWORK},
     "belongs to no namespace"},
    {{.platform = ", 'sysctl': {'net.//.kernel.panic': '1'}", .namespaces = NETWORK},
     "belongs to no namespace"},
    {{.platform = ", 'timeOffsets': {'boottime': {'secs': 1}}"}, "linux.timeOffsets.boottime"},
    {{.platform = ", 'netDevices': {'a': {'name': 'b/c'}}", .namespaces = NETWORK}, "netDevices.a"},
    {{.platform = ", 'personality': {'domain': 'LINUX', 'flags': ['a']}"}, "personality.flags"},
    {{.platform = ", 'memoryPolicy': {'mode': 'MPOL_X'}"}, "linux.memoryPolicy.mode"},
    {{.platform = ", 'intelRdt': {}"}, "linux.intelRdt"},
};

LOOP_TEST(a_wrong_config_is_refused_by_its_json_path, ARRAY_LENGTH(refusals))
{
    struct oci_config config;
    ck_assert_int_lt(read_config(refusals[_i].parts, &config), 0);
    assert_message(refusals[_i].message);
}

TEST(the_console_size_is_ignored_without_a_terminal)
{
    struct oci_config config;
    assert_ok(read_config((struct config_parts){.process = ", 'consoleSize': 'none'"}, &config));
    ck_assert_uint_eq(config.process.rows, 0);
}

TEST(the_last_of_a_variables_values_holds_in_its_own_place)
{
    struct oci_config config;
    assert_ok(read_config(
        (struct config_parts){.process = ", 'env': ['A=1', 'AB=2', 'A=3', 'A==']"}, &config));
    ck_assert_str_eq(text_join(arena, &config.process.env, " "), "AB=2 A==");
}

TEST(a_slash_in_a_dotted_sysctl_is_a_dot_in_its_path)
{
    struct oci_config config;
    const char *sysctl =
        ", 'sysctl': {'net.ipv4.conf.a/1.rp_filter': '1', 'net/ipv4/conf/a.1/tag': '1'}";
    assert_ok(
        read_config((struct config_parts){.platform = sysctl, .namespaces = NETWORK}, &config));
    ck_assert_str_eq(config.namespaces.sysctls.items[0].path, "sys/net/ipv4/conf/a.1/rp_filter");
    ck_assert_str_eq(config.namespaces.sysctls.items[1].path, "sys/net/ipv4/conf/a.1/tag");
}

TEST(a_list_of_cpus_holds_its_ranges)
{
    struct oci_config config;
    assert_ok(read_config(
        (struct config_parts){.process = ", 'execCPUAffinity': {'initial': '0-2, 7'}"}, &config));
    ck_assert_int_eq(CPU_COUNT(config.process.initial_cpus), 4);
    ck_assert(CPU_ISSET(7, config.process.initial_cpus));
}

/* The error, or else how many settings and rules the document comes to. */
static const char *verdict_on(const struct json *document)
{
    struct oci_config config;
    if (oci_config_read(arena, document, &config, err) < 0)
        return text_format(arena, "%s", err->message);

    struct json_reader reader = {arena, err, false};
    const struct json *platform = json_get(document, "linux");
    const struct json *resources = json_get(platform, "resources");
    size_t count = settings_read(&reader, resources, (struct settings_dialect){0}).count;
    count += settings_read(&reader, resources, (struct settings_dialect){.unified = true}).count;
    count += device_rules_read(&reader, json_get(resources, "devices")).count;
    struct seccomp_rules rules = {0};
    if (config.seccomp)
        seccomp_rules_read(&reader, config.seccomp, &rules);
    return reader.failed ? text_format(arena, "%s", err->message)
                         : text_format(arena, "accepted: %zu, %zu", count, rules.known.count);
}

static bool holds_fields(const struct json *value)
{
    string_list maps = text_split(arena, "annotations sysctl timeOffsets netDevices", ' ');
    return value->type == JSON_OBJECT && !(value->key && string_list_has(&maps, value->key));
}

/* Returns how many fields it tried. */
static unsigned vary_fields(const struct json *document, struct json *value)
{
    unsigned tried = 0;
    string_list keys = {0};
    JSON_FOREACH (member, value) {
        tried += vary_fields(document, member);
        if (holds_fields(value))
            VECTOR_PUSH(arena, &keys, member->key);
    }
    const char *original = verdict_on(document);
    VECTOR_FOREACH (key, &keys) {
        struct json *member = json_get(value, *key);
        json_remove(value, *key);
        const char *absent = verdict_on(document);
        json_add(value, *key, json_new(arena, JSON_NULL, NULL));
        const char *null = verdict_on(document);
        ck_assert_str_eq(null, absent);
        json_set(value, *key, member);
    }
    if (holds_fields(value))
        json_add(value, "future", unit_json("{'a': [1, null]}"));
    const char *extended = verdict_on(document);
    ck_assert_str_eq(extended, original);
    return tried + (unsigned)keys.count;
}

TEST(anywhere_in_a_config_null_is_absent_and_an_unknown_field_is_ignored)
{
    struct json *document = json_load(arena, AT_FDCWD, SOURCE_DIR "/tests/fuzz/config.json", err);
    ck_assert_msg(document && text_after(verdict_on(document), "accepted"), "%s", err->message);
    ck_assert_uint_gt(vary_fields(document, document), 100);
}

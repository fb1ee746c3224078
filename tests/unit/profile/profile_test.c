#include <fcntl.h>

#include "format/json_text.h"
#include "profile/expand.h"
#include "profile/flags.h"
#include "profile/keys.h"
#include "profile/read.h"
#include "profile/write.h"
#include "unit.h"

static struct profile profile;

static int parse(const char *text)
{
    return profile_parse(arena, "p.toml", text, strlen(text), &profile, err);
}

static int apply(const char *flag, const char *value)
{
    const struct profile_key *key = profile_keys;
    while (key->name && !text_equal(key->flag.name ?: "", flag))
        key++;
    ck_assert_ptr_nonnull(key->name);
    return profile_apply_flag(arena, &profile, key, value, err);
}

static const char *sample_of(const struct profile_key *key)
{
    static const char *const samples[] = {
        [PROFILE_SWITCH] = "true",      [PROFILE_NUMBER] = "1",
        [PROFILE_SIZE] = "'1K'",        [PROFILE_NUMBERS] = "[1]",
        [PROFILE_PATH] = "'/a'",        [PROFILE_TIME] = "'2026-01-01T00:00:00Z'",
        [PROFILE_TEXTS] = "['::1']",    [PROFILE_PATHS] = "['/a']",
        [PROFILE_PORTS] = "[80]",       [PROFILE_ENVIRONMENT] = "{A = 'b'}",
        [PROFILE_MOUNTS] = "['/a:/b']",
    };
    if (profile_key_is_of_credential(key))
        return text_format(arena, "credentials.a.%s = %s\n", profile_key_short_name(key),
                           key->type == PROFILE_SOURCES ? "'env:A'" : "['* a.test bearer']");
    if (text_matches_any(key->name, "http.allow http.deny"))
        return text_format(arena, "%s = ['GET a.test']\n", key->name);
    if (key->type == PROFILE_CHOICE)
        return text_format(arena, "%s = '%s'\n", key->name, strrchr(key->flag.argument, '|') + 1);
    return text_format(arena, "%s = %s\n", key->name, samples[key->type]);
}

TEST(each_key_fills_its_own_field_and_no_other)
{
    PROFILE_KEY_FOREACH (key) {
        const struct profile_key *partner = key->needs ? profile_key_find(key->needs) : NULL;
        assert_ok(
            parse(text_format(arena, "%s%s", sample_of(key), partner ? sample_of(partner) : "")));
        ck_assert_str_eq(profile_key_origin(&profile, key->name)->key, key->name);
        PROFILE_KEY_FOREACH (other)
            if (other != key && other != partner)
                ck_assert_ptr_null(profile_key_origin(&profile, other->name));
    }
}

static const char *rewritten(const char *text)
{
    assert_ok(parse(text));
    assert_ok(profile_expand(arena, &profile, "/home/a$b", err));
    const char *written = profile_write(arena, &profile, "/home/a$b", err);
    ck_assert_msg(written, "%s", err->message);
    return written;
}

TEST(each_key_is_written_so_that_it_reads_back)
{
    struct buffer all = {0};
    buffer_add_text(arena, &all, "");
    PROFILE_KEY_FOREACH (key)
        buffer_add_text(arena, &all, sample_of(key));
    const char *once = rewritten(all.data);
    ck_assert_str_eq(rewritten(once), once);
    PROFILE_KEY_FOREACH (key)
        ck_assert_ptr_nonnull(profile_key_origin(&profile, key->name));
}

TEST(the_writer_puts_home_back_and_doubles_dollars_in_paths_only)
{
    const char *text = "[filesystem]\n"
                       "read = [\"${HOME}/$$x\", \"/home/a$$b\", \"/a\\n\\\"\\\\\\u001B\"]\n"
                       "mount = [\"/in:${HOME}/a:ro:rw\"]\n"
                       "\n[program]\n"
                       "args = [\"$x\"]\n"
                       "env = { A = \"$y\", \"b c\" = \"\" }\n"
                       "\n[limits]\n"
                       "memory = \"1536M\"\n"
                       "disk = 1000\n"
                       "gpu_devices = []\n"
                       "\n[credentials.npm]\n"
                       "from = \"file:${HOME}/$$token\"\n"
                       "auth = [\"* a.test/$x bearer\", \"GET b.test query:k add-only\"]\n";
    ck_assert_str_eq(rewritten(text), text);
}

TEST(values_from_flags_are_written_as_a_file_must_spell_them)
{
    assert_ok(parse("program.env.A = '1'"));
    assert_ok(apply("env", "A=2"));
    assert_ok(apply("fs-read", "~x"));
    ck_assert_str_eq(profile_write(arena, &profile, "/home/a", err),
                     "[filesystem]\nread = [\"./~x\"]\n\n[program]\nenv = { A = \"2\" }\n");
    assert_ok(apply("fs-read", "/caf\xe9"));
    ck_assert_ptr_null(profile_write(arena, &profile, "/home/a", err));
    assert_message("not UTF-8");
}

TEST(values_are_kept_as_written_with_their_place)
{
    assert_ok(parse("[filesystem]\n"
                    "read = ['/usr',\n  '${HOME}']\n"
                    "mount = ['/a:/b', '/c:/d:e:ro', '/f:/ro:rw']\n"
                    "[network]\nallow_bind = [0x50, '1-2']\n"
                    "[program.env]\nA = 'b=c'\n"));
    const struct profile_text *home = &profile.filesystem.read.items[1];
    ck_assert_str_eq(home->value, "${HOME}");
    ck_assert(home->origin.line == 3 && home->origin.column == 3);

    const struct profile_mount *mounts = profile.filesystem.mount.items;
    ck_assert(mounts[0].writable && !mounts[1].writable && mounts[2].writable);
    ck_assert_str_eq(mounts[1].inside.value, "/c");
    ck_assert_str_eq(mounts[1].host.value, "/d:e");
    ck_assert_str_eq(mounts[2].host.value, "/ro");
    ck_assert_str_eq(profile.network.allow_bind.items[0].value, "80");
    ck_assert_str_eq(profile.program.env.items[0].value, "A=b=c");
}

TEST(false_and_empty_lists_ask_for_nothing_but_all_gpus)
{
    assert_ok(parse("network = {allow = [], port_remap = false}\n"
                    "limits = {cpu_cores = [], gpu_devices = []}\n"
                    "program = {uid = 0, gid = 0}"));
    ck_assert_ptr_null(profile_key_origin(&profile, "network.allow"));
    ck_assert_ptr_null(profile_key_origin(&profile, "network.port_remap"));
    ck_assert_ptr_null(profile_key_origin(&profile, "limits.cpu_cores"));
    ck_assert_ptr_nonnull(profile_key_origin(&profile, "limits.gpu_devices"));
    ck_assert_ptr_nonnull(profile_key_origin(&profile, "program.uid"));
}

static const char *const half_gibibytes[] = {
    "'512M'", "'512m'", "'512MB'", "'512 MiB'", "'524288k'", "'536870912'", "536_870_912",
};

LOOP_TEST(a_size_may_be_spelt_in_many_ways, ARRAY_LENGTH(half_gibibytes))
{
    assert_ok(parse(text_format(arena, "limits.memory = %s", half_gibibytes[_i])));
    ck_assert_uint_eq(profile.limits.memory.value, 512 << 20);
}

static const char *const mistakes[][2] = {
    {"[filesytem]", "p.toml:1:2: filesytem: unknown section; did you mean [filesystem]?"},
    {"[zzz]", "unknown section; the sections are filesystem, config, program"},
    {"[env]", "unknown section; write env under [program]"},
    {"[filesystem]\nraed = []", "p.toml:2:1: filesystem.raed: unknown key; did you mean read?"},
    {"[limits]\nMEMORY = 1", "did you mean memory?"},
    {"[http]\nzzz = 1", "unknown key; the keys of [http] are ports, allow, deny"},
    {"[program]\nmemory = 1", "unknown key; write memory under [limits]"},
    {"[limits]\nmax_memory = 1", "write memory under [limits]"},
    {"fs_readable = []", "1:1: fs_readable: a key outside any section; write read under [filesys"},
    {"clean_env = true", "write clean_env under [program]"},
    {"'filesystem.read' = ['/']", "a key outside any section"},
    {"filesystem.\"read\\u0000x\" = ['/']", "the name holds a NUL"},
    {"[[filesystem]]", "expected the section [filesystem], found a list"},
    {"filesystem.read = '/usr'", "1:19: filesystem.read: expected a list, found the string "
                                 "\"/usr\"; put brackets around it"},
    {"filesystem.read = [1]", "1:20: filesystem.read: expected a path in quotes, found 1"},
    {"filesystem.chroot = ['/a']", "expected a path in quotes, found a list"},
    {"filesystem.deny = ['']", "filesystem.deny: the path is empty"},
    {"filesystem.deny = [\"/a\\u0000b\"]", "the text holds a NUL"},
    {"filesystem.mount = ['/a']", "expected VIRTUAL:HOST"},
    {"filesystem.mount = ['/a:ro']", "expected VIRTUAL:HOST"},
    {"filesystem.mount = [':/b']", "expected VIRTUAL:HOST"},
    {"filesystem.mount = ['/a::rw']", "expected VIRTUAL:HOST"},
    {"filesystem.on_exit = 'later'", "expected commit, abort or keep, found \"later\""},
    {"program.uid = 0", "1:15: program.uid: program.gid is missing; give both or neither"},
    {"program.gid = 0", "program.uid is missing"},
    {"program = {uid = -1, gid = 0}", "expected a whole number from 0 to 4294967294"},
    {"program.clean_env = 'true'", "expected true or false, found the string \"true\""},
    {"program.env = ['A=b']", "expected a table such as"},
    {"program.env.JOBS = 4", "program.env.JOBS: expected text in quotes, found 4"},
    {"program.env.'A=B' = 'c'", "a variable's name cannot be empty or hold \"=\""},
    {"program.env.'' = 'c'", "a variable's name cannot be empty"},
    {"limits.cpu = 101", "limits.cpu: expected a whole number from 1 to 100"},
    {"limits.processes = 0", "from 1 to 4194304"},
    {"limits.processes = 1.5", "expected a whole number, found 1.5"},
    {"limits.processes = '50'", "found the string \"50\"; write it without quotes"},
    {"limits.memory = '1.5G'", "\"1.5G\" is not a size"},
    {"limits.memory = '1X'", "is not a size"},
    {"limits.memory = -1", "is not a size"},
    {"limits.memory = '0M'", "the size cannot be 0"},
    {"limits.disk = '17179869184G'", "is too large"},
    {"network.allow_bind = [65536]", "from 0 to 65535"},
    {"determinism.time_start = 'noon'", "is not a time"},
};

LOOP_TEST(a_wrong_profile_gets_the_place_the_key_and_the_fix, ARRAY_LENGTH(mistakes))
{
    ck_assert_int_lt(parse(mistakes[_i][0]), 0);
    ck_assert_ptr_nonnull(text_after(err->message, "p.toml:"));
    assert_message(mistakes[_i][1]);
}

TEST(a_path_is_read_up_to_the_limit_of_its_depth_and_refused_past_it)
{
    const char *path = "";
    for (int i = 0; i < 128; i++)
        path = text_format(arena, "%s//a", path);
    assert_ok(parse(text_format(arena, "filesystem.deny = ['%s/']", path)));
    ck_assert_int_lt(parse(text_format(arena, "filesystem.deny = ['%s/a']", path)), 0);
    assert_message("deeper than the limit of 128 folders");
}

TEST(rules_are_read_up_to_the_limit_and_refused_past_it)
{
    struct buffer text = {0};
    buffer_add_text(arena, &text, "[filesystem]\nread = [");
    for (int i = 0; i < PROFILE_RULE_LIMIT; i++)
        buffer_add_text(arena, &text, "'/a',");
    buffer_add_text(arena, &text, "]\n");
    assert_ok(parse(text.data));
    ck_assert_uint_eq(profile.filesystem.read.count, PROFILE_RULE_LIMIT);

    buffer_add_text(arena, &text, "deny = ['/b']");
    ck_assert_int_lt(parse(text.data), 0);
    assert_message("p.toml:3:9: filesystem.deny: the lists hold more than the limit of 100000");
}

TEST(flags_add_to_lists_and_replace_single_values)
{
    assert_ok(parse("filesystem.read = ['/a']\nlimits = {memory = '1G', cpu_cores = [0]}"));
    assert_ok(apply("fs-read", "/b"));
    assert_ok(apply("max-memory", "2k"));
    assert_ok(apply("cpu-cores", "2,3"));
    assert_ok(apply("user", "5:6"));
    assert_ok(apply("clean-env", NULL));

    const struct profile_text *added = &profile.filesystem.read.items[1];
    ck_assert_str_eq(added->value, "/b");
    ck_assert_ptr_null(added->origin.file);
    ck_assert_str_eq(added->origin.key, "--fs-read");
    ck_assert_uint_eq(profile.limits.memory.value, 2048);
    ck_assert_uint_eq(profile.limits.cpu_cores.values.count, 3);
    ck_assert(profile.program.uid.value == 5 && profile.program.gid.value == 6);
    ck_assert(profile.program.clean_env.value);
}

TEST(all_gpus_take_in_any_list_of_them)
{
    assert_ok(parse(""));
    assert_ok(apply("gpu", "0,2"));
    ck_assert_uint_eq(profile.limits.gpu_devices.values.items[1], 2);
    assert_ok(apply("gpu", "all"));
    assert_ok(apply("gpu", "1"));
    ck_assert_uint_eq(profile.limits.gpu_devices.values.count, 0);
    ck_assert_ptr_nonnull(profile_key_origin(&profile, "limits.gpu_devices"));
}

static const char *const wrong_flags[][2] = {
    {"fs-read", ""}, {"fs-mount", "/a"}, {"env", "A*B"},       {"env", "=b"},
    {"user", "5"},   {"user", "5:x"},    {"cpu", "0"},         {"max-memory", "lots"},
    {"gpu", ""},     {"on-exit", "x"},   {"cpu-cores", "all"}, {"cpu-cores", "1,,2"},
};

LOOP_TEST(a_wrong_flag_is_a_usage_error_that_names_it, ARRAY_LENGTH(wrong_flags))
{
    assert_ok(parse(""));
    ck_assert_int_lt(apply(wrong_flags[_i][0], wrong_flags[_i][1]), 0);
    ck_assert_int_eq(err->kind, ERROR_USAGE);
    assert_message(text_format(arena, "--%s: ", wrong_flags[_i][0]));
}

TEST(only_paths_from_the_file_are_expanded)
{
    assert_ok(parse("[config]\nworkdir = '${HOME}'\nhttp_inject_ca = ['${HOME}']\n"
                    "[program]\nexec = '${HOME}'\ncwd = '/$$'\n"
                    "args = ['${HOME} $x']\nenv.A = '~/${HOME}'\n"
                    "[http]\nallow = ['* a/$x']"));
    assert_ok(apply("fs-write", "~/${HOME}$"));
    assert_ok(profile_expand(arena, &profile, "/h", err));

    ck_assert_str_eq(profile.config.workdir.value, "/h");
    ck_assert_str_eq(profile.config.http_inject_ca.items[0].value, "/h");
    ck_assert(profile.program.exec.uses_home && !profile.program.cwd.uses_home);
    ck_assert_str_eq(profile.program.args.items[0].value, "${HOME} $x");
    ck_assert_str_eq(profile.program.env.items[0].value, "A=~/${HOME}");
    ck_assert_str_eq(profile.filesystem.write.items[0].value, "~/${HOME}$");
}

TEST(the_home_is_not_scanned_again_and_its_colon_parts_no_mount)
{
    assert_ok(parse("filesystem.mount = ['${HOME}/a:${HOME}']"));
    assert_ok(profile_expand(arena, &profile, "/$$/${HOME}:ro", err));
    ck_assert_str_eq(profile.filesystem.mount.items[0].inside.value, "/$$/${HOME}:ro/a");
    ck_assert_str_eq(profile.filesystem.mount.items[0].host.value, "/$$/${HOME}:ro");
    ck_assert(profile.filesystem.mount.items[0].writable);
}

TEST(a_path_that_grows_too_long_is_refused)
{
    assert_ok(parse("program.cwd = '${HOME}${HOME}/x'"));
    ck_assert_int_lt(profile_expand(arena, &profile, text_format(arena, "/%03000d", 0), err), 0);
    assert_message("p.toml:1:15: program.cwd: the path is longer than the limit");
}

static const struct json *load(const char *path)
{
    const struct json *document = json_load(arena, AT_FDCWD, path, err);
    ck_assert_msg(document, "%s", err->message);
    return document;
}

static int expand_case(const struct json *row)
{
    const char *written = json_format(arena, json_get(row, "written"), JSON_COMPACT);
    assert_ok(parse(text_format(arena, "program.cwd = %s", written)));
    return profile_expand(arena, &profile, "<home>", err);
}

/* tests/e2e/profile/test_profile_format.py holds the schema's patterns to the same cases. */
TEST(each_home_case_gives_its_result)
{
    const struct json *rows = load(SOURCE_DIR "/tests/fixtures/home_cases.json");
    ck_assert_uint_gt(rows->count, 0);
    JSON_FOREACH (row, rows) {
        if (json_get(row, "error")) {
            ck_assert_int_lt(expand_case(row), 0);
            assert_message("p.toml:1:15: program.cwd: ");
            assert_message(json_get(row, "error")->text);
        } else {
            assert_ok(expand_case(row));
            ck_assert_str_eq(profile.program.cwd.value, json_get(row, "expanded")->text);
        }
    }
}

/* The rule of a key, in brief: "list of integer 1..100", "path". */
static const char *schema_rule(const struct json *rule)
{
    if (json_get(rule, "items"))
        return text_format(arena, "list of %s", schema_rule(json_get(rule, "items")));
    if (json_get(rule, "$ref"))
        return text_after(json_get(rule, "$ref")->text, "#/$defs/");
    if (json_get(rule, "maximum"))
        return text_format(arena, "integer %s..%s", json_get(rule, "minimum")->text,
                           json_get(rule, "maximum")->text);
    return json_get(rule, "type")->text;
}

static const char *table_rule(const struct profile_key *key)
{
    static const char *const rules[] = {
        [PROFILE_SWITCH] = "boolean",     [PROFILE_NUMBER] = "integer",
        [PROFILE_SIZE] = "size",          [PROFILE_NUMBERS] = "list of integer",
        [PROFILE_PATH] = "path",          [PROFILE_CHOICE] = "action",
        [PROFILE_TIME] = "time",          [PROFILE_TEXTS] = "list of text",
        [PROFILE_PATHS] = "list of path", [PROFILE_PORTS] = "list of ports",
        [PROFILE_ENVIRONMENT] = "object", [PROFILE_MOUNTS] = "list of mount",
        [PROFILE_SOURCES] = "source",
    };
    if (text_equal(key->name, "filesystem.repository"))
        return "access";
    if (key->type != PROFILE_NUMBER && key->type != PROFILE_NUMBERS)
        return rules[key->type];
    return text_format(arena, "%s %ju..%ju", rules[key->type], (uintmax_t)key->min,
                       (uintmax_t)key->max);
}

TEST(the_schema_has_the_keys_types_and_ranges_of_the_table)
{
    size_t count = 0;
    const struct json *schema = load(SOURCE_DIR "/schemas/profile.schema.json");
    JSON_FOREACH (section, json_get(schema, "properties")) {
        const struct profile_key *alone = profile_key_find(section->key);
        if (alone)
            ck_assert_str_eq(schema_rule(section), table_rule(alone));
        count += alone != NULL;
        const struct json *table = json_first(json_get(section, "patternProperties")) ?: section;
        JSON_FOREACH (rule, json_get(table, "properties")) {
            const char *name = text_format(arena, "%s.%s", section->key, rule->key);
            const struct profile_key *key = profile_key_find(name);
            ck_assert_msg(key, "%s is only in the schema", name);
            ck_assert_str_eq(schema_rule(rule), table_rule(key));
            ck_assert(!key->needs == !json_get(json_get(section, "dependentRequired"), rule->key));
            count++;
        }
    }
    ck_assert_msg(!profile_keys[count].name, "the table has more keys than the schema");
}

/*
 * What each way into the translator makes of a profile, on the made-up host. A row names the ways
 * in which its text is in the result. In every other way that it tries, the text must be missing.
 */
#include "format/json_text.h"
#include "made_up_host.h"
#include "profile/read.h"
#include "translate/translate.h"
#include "unit.h"

enum {
    RUN = 1 << 0,
    LANDLOCK = 1 << 1,
    CONVERT = 1 << 2,
    RUNTIME = 1 << 3,
    BASE = 1 << 4,
    HOOK = 1 << 5,
    JOBS = RUN | LANDLOCK | CONVERT,
    CONTAINERS = RUNTIME | BASE | HOOK,
    STOCK = CONVERT | BASE | HOOK,
    ALL = JOBS | CONTAINERS,
    NAMESPACED = ALL & ~LANDLOCK,
};

struct row {
    const char *profile;
    const char *text; /* in what `outcome` returns */
    unsigned ways;
    unsigned tried; /* 0 for all */
    bool as_root;
    /* Further members of an engine's config, and of its parts, each after a comma. */
    const char *top, *process, *platform, *mounts;
    const char *root;
};

static const struct json *engine_config(const struct row *row)
{
    return unit_json(text_format(
        arena,
        "{'root': {'path': '%s'}, 'process': {'cwd': '/', 'args': ['sh']%s},"
        " 'mounts': [{'destination': '/proc', 'type': 'proc'},"
        "  {'destination': '/dev', 'type': 'tmpfs'},"
        "  {'destination': '/ro', 'type': 'bind', 'source': '/ro'},"
        "  {'destination': '/repo', 'type': 'bind', 'source': '/repo'},"
        "  {'destination': '/ws', 'type': 'bind', 'source': '/ws'}%s],"
        " 'linux': {'namespaces': [{'type': 'mount'}, {'type': 'pid'}, {'type': 'network'}]%s}%s}",
        row->root ?: "/image", row->process ?: "", row->mounts ?: "", row->platform ?: "",
        row->top ?: ""));
}

static void add_lines(string_list *lines, const char *label, const string_list *items)
{
    VECTOR_FOREACH (item, items)
        VECTOR_PUSH(arena, lines, text_format(arena, "%s %s;", label, *item));
}

/* All of the result as text, with ' for each " of JSON, however deeply that is quoted. */
static const char *describe(const struct translated *result)
{
    string_list lines = {0};
    VECTOR_PUSH(arena, &lines, json_format(arena, result->config, JSON_COMPACT));
    JSON_FOREACH (mount, json_get(result->config, "mounts"))
        VECTOR_PUSH(arena, &lines, json_get(mount, "destination")->text);
    VECTOR_FOREACH (line, &result->plan_lines)
        VECTOR_PUSH(arena, &lines,
                    text_format(arena, "plan %s %s;", plan_access_name(line->access), line->path));
    VECTOR_FOREACH (each, &result->placeholders)
        VECTOR_PUSH(arena, &lines,
                    text_format(arena, "%s placeholder %s;", each->lasting ? "lasting" : "cleared",
                                each->path));
    VECTOR_FOREACH (path, &result->protected_paths)
        VECTOR_PUSH(arena, &lines,
                    json_format(arena, protected_path_to_json(arena, path), JSON_COMPACT));
    add_lines(&lines, "withheld", &result->withheld_variables);
    add_lines(&lines, "note", &result->notes);
    add_lines(&lines, "disarm", &result->git.folders);
    add_lines(&lines, "git misses", &result->git.missing);

    string_list parts = text_split(arena, text_join(arena, &lines, " "), '\\');
    parts = text_split(arena, text_join(arena, &parts, ""), '"');
    return text_join(arena, &parts, "'");
}

static const char *outcome(const struct row *row, unsigned way)
{
    struct host host = made_up_host(arena, 9);
    host.uid = row->as_root ? 0 : host.uid;
    host.environment = text_split(arena, "LC_TIME=C TOKEN=t TMPDIR=/ro", ' ');
    has_cgroups = true;
    struct profile profile;
    assert_ok(profile_parse(arena, "p.toml", row->profile, strlen(row->profile), &profile, err));
    const struct translate_request request = {
        .target = way == HOOK   ? TARGET_HOOK
                  : way & STOCK ? TARGET_STOCK
                                : TARGET_OWN,
        .landlock_only = way == LANDLOCK,
        .base = way & CONTAINERS ? engine_config(row) : NULL,
        .policy = &profile,
        .command = text_split(arena, "true", ' '),
        .base_folder = "/",
        .program = "/init",
        .init_program = "/init",
        .network_program = "/init",
        .scratch_name = "scratch",
        .unwritable = text_split(arena, "/ro/secret", ' '),
    };
    struct translated result;
    if (translate(arena, &host, &request, &result, err) < 0)
        return text_format(arena, "refused: %s", err->message);
    return describe(&result);
}

static void check(const struct row *row)
{
    for (unsigned way = RUN; way <= HOOK; way <<= 1) {
        if (row->tried && !(row->tried & way))
            continue;
        const char *text = outcome(row, way);
        bool wanted = row->ways & way;
        ck_assert_msg(!!strstr(text, row->text) == wanted, "way %u %s \"%s\": %.1500s", way,
                      wanted ? "lacks" : "has", row->text, text);
    }
}

#define TABLE_TEST(name, rows)          \
    LOOP_TEST(name, ARRAY_LENGTH(rows)) \
    {                                   \
        check(&(rows)[_i]);             \
    }

#define ENGINE_VARIABLES .process = ", 'env': ['TOKEN=t', 'container=podman']"

static const struct row environment[] = {
    {"", "'LC_TIME=C'", .ways = JOBS},
    {"", "'HOME=/ws'", .ways = JOBS},
    {"", "withheld TOKEN;", .ways = JOBS, ENGINE_VARIABLES},
    {"", "'TOKEN=t'", .ways = CONTAINERS, ENGINE_VARIABLES},
    {"program.env.TOKEN = 'u'", "'TOKEN=u'", .ways = ALL, ENGINE_VARIABLES},
    {"program.env.TOKEN = 'u'", "'fixedVariables':['TOKEN']", .ways = CONTAINERS},
    {"program.pass_env = ['TO*']", "'TOKEN=t'", .ways = RUN | LANDLOCK},
    {"program.pass_env = ['TO*']", "would be saved in the bundle", .ways = CONVERT},
    {"program.clean_env = false", "'TOKEN=t'", .ways = RUN | LANDLOCK},
    {"program.clean_env = false", "note p.toml:1:21: program.clean_env: a bundle", .ways = CONVERT},
    {"program.clean_env = false", "'TMPDIR=/tmp'", .ways = RUN | LANDLOCK},
    {"program.clean_env = true", "withheld TOKEN;", .ways = ALL & ~HOOK, ENGINE_VARIABLES},
    {"program.clean_env = true", "withholds TOKEN, which", .ways = HOOK, ENGINE_VARIABLES},
    {"program.clean_env = true", "withheld container;", .ways = CONTAINERS,
     .process = ", 'env': ['container=podman']"},
};
TABLE_TEST(a_job_inherits_few_variables_and_a_container_all, environment)

#define CHECKOUT "filesystem.write = ['/repo']"
#define COMMITS "filesystem.write = ['/repo', '/repo/.git']"

static const struct row git[] = {
    {CHECKOUT, "'kind':'readOnly','path':'/repo/.git'", .ways = NAMESPACED},
    {CHECKOUT, "'kind':'readOnly','path':'/repo/tools'", .ways = NAMESPACED},
    {CHECKOUT, "'kind':'gitConfig','path':'/repo/more'", .ways = NAMESPACED},
    {CHECKOUT, "disarm /repo;", .ways = RUN},
    {CHECKOUT, "add -w /repo/.git -w /repo/.git/config", .ways = LANDLOCK},
    {COMMITS, "'kind':'gitConfig','path':'/repo/.git/config'", .ways = RUN},
    {COMMITS, "'kind':'readOnly','path':'/repo/.git/hooks'", .ways = RUN},
    {COMMITS, "git misses /repo/more;", .ways = RUN},
    {COMMITS, "only `run` is there at the end", .ways = CONVERT | CONTAINERS},
    {"filesystem.write = ['/repo', '/repo/.git', '/repo/.git/config']", "plan write /repo;",
     .ways = ALL},
};
TABLE_TEST(what_git_would_run_is_read_only_or_disarmed, git)

#define DENY_IN_WRITE(path) "filesystem = {write = ['/ws'], deny = ['" path "']}"
#define DENY_IN_READ "filesystem = {read = ['/ro'], deny = ['/ro/agent']}"

static const struct row protection[] = {
    {DENY_IN_WRITE("/ws/a/deep"), "'kind':'denied','path':'/ws/a/deep'", .ways = NAMESPACED},
    {DENY_IN_WRITE("/ws/a/deep"), "'kind':'folder','path':'/ws/a'", .ways = NAMESPACED},
    {DENY_IN_WRITE("/ws/a/deep"), "'hook','poststart'", .ways = STOCK},
    {DENY_IN_WRITE("/ws/a/deep"), "/ws/a/deep is denied, and --isolation", .ways = LANDLOCK},
    /* The folder above is a mount point in a first copy of the grant, which a second covers. */
    {DENY_IN_WRITE("/ws/a/deep"), " /ws /ws/a /ws /ws/a/deep ", .ways = NAMESPACED},
    {DENY_IN_WRITE("/ws/new"), "cleared placeholder /ws/new;", .ways = RUN | RUNTIME},
    {DENY_IN_WRITE("/ws/new"), "/ws/new does not exist inside a write grant", .ways = STOCK},
    {DENY_IN_WRITE("/ws/link"), "plan deny /ws/link;", .ways = RUN | RUNTIME},
    {DENY_IN_WRITE("/ws/link"), "/ws/link is a link inside a write grant", .ways = STOCK},
    {"filesystem.deny = ['/ws/near']", "'kind':'name','path':'/v/near'", .ways = RUNTIME | BASE,
     .mounts = ", {'destination': '/v', 'source': '/ws', 'options': ['rbind', 'rshared']}"},
    {DENY_IN_READ, "'except':['/ro/agent']", .ways = RUN | CONVERT | RUNTIME | BASE,
     .tried = NAMESPACED},
    {DENY_IN_READ, " /proc /ro/agent /ro/disk /ro/secret ", .ways = HOOK},
    {"filesystem.write = ['/ro']", "'kind':'readOnly','path':'/ro/secret'", .ways = NAMESPACED},
    {"filesystem.write = ['/ro']", "could give itself more access", .ways = LANDLOCK},
    {"filesystem.read = ['/etc']", "plan deny /etc/shadow;", .ways = JOBS, .as_root = true},
    {"filesystem.deny = ['/ws/near']", "can show in the overlay at /v", .ways = CONTAINERS,
     .mounts = ", {'destination': '/v', 'type': 'overlay', 'options': ['lowerdir=/ws']}"},
};
TABLE_TEST(a_restricted_path_is_protected_as_far_as_the_runtime_can, protection)

#define NESTS "syscalls.extra_allow = ['namespaces']"

static const struct row own_folders[] = {
    {"filesystem.overlay = ['/ws']", "'type':'overlay'", .ways = RUN},
    {"filesystem.overlay = ['/ro']", "only an ordinary job can have an", .ways = ALL & ~RUN},
    {"filesystem.read_if_present = ['/ro/new']", "refused", .ways = 0},
    {"filesystem = {write = ['/ws'], deny = ['/ws/**/dee?']}", "plan deny /ws/a/deep;",
     .ways = NAMESPACED},
    {NESTS, "refused: p.toml:1:25: syscalls.extra_allow", .ways = ALL & ~RUN},
    {NESTS, "refused: p.toml:1:25: syscalls.extra_allow", .ways = ALL, .as_root = true},
};
TABLE_TEST(overlays_patterns_and_namespaces_hold_or_are_refused, own_folders)

static const struct row landlock_only[] = {
    {"", "'alone':true", .ways = LANDLOCK},
    {"", "'namespaces'", .ways = NAMESPACED},
    {"", "'mounts'", .ways = NAMESPACED},
    {"", "'TMPDIR=/ro/scratch'", .ways = LANDLOCK},
    {"", "'mq_open'", .ways = LANDLOCK},
    {"program.env.CACHE = '/tmp/c'", "'CACHE=/ro/scratch/c'", .ways = LANDLOCK},
    {"filesystem = {write = ['/ws'], read = ['/ws/a']}", "is inside the write grant",
     .ways = LANDLOCK},
    {"filesystem.deny = ['/proc/sys']", "cannot close a part of /proc", .ways = LANDLOCK},
    {"syscalls.extra_allow = ['sysv_ipc']", "needs an ipc namespace", .ways = LANDLOCK},
    {"limits.memory = '1M'", "which --isolation=landlock lacks", .ways = LANDLOCK},
};
TABLE_TEST(a_job_without_namespaces_has_only_landlock_and_seccomp, landlock_only)

#define REACHES "network.allow = ['example.com:443']"

static const struct row runtimes[] = {
    {"filesystem.read = ['/ro']", "'args':['/dev/.sandlock/init'", .ways = STOCK},
    {"filesystem.read = ['/ro']", "'rro'", .ways = RUN | RUNTIME},
    {"filesystem.read = ['/ro']", "'destination':'/ro/disk'", .ways = STOCK},
    {"filesystem.read = ['/ro']", "'/ro/agent']", .ways = HOOK},
    {"filesystem.read = ['/bin']", "plan read /etc/passwd;", .ways = CONTAINERS},
    {"", "'containerID':0,'hostID':1000", .ways = CONVERT},
    {"", "'containerID':1000,'hostID':1000", .ways = RUN},
    {"", "'openat2'", .ways = JOBS, .as_root = true},
    {"limits.gpu_devices = [0]", "plan write /dev/nvidia0;", .ways = JOBS},
    {"limits.gpu_devices = [0]", "'allow':true,'type':'c'", .ways = CONVERT, .as_root = true},
    {"limits.memory = '1M'", "'limit':1048576", .ways = RUN},
    {"limits.memory = '1M'", "'limit':1048576", .ways = RUN | CONTAINERS,
     .platform = ", 'cgroupsPath': '/c'"},
    {"limits.num_cpus = 4", "only 3 cores can be used", .ways = JOBS},
    {"config.workdir = '/ws'", "plan copy /ws;", .ways = RUN},
    {"config.workdir = '/ws'", "only `run` can commit", .ways = CONVERT | CONTAINERS},
    {REACHES, "'engine':true", .ways = CONTAINERS},
    {REACHES, "[{'allow':['example.com:443']}]", .ways = NAMESPACED},
    {REACHES, "'net.ipv4.ping_group_range'", .ways = RUN | CONVERT},
    {REACHES, "'timeout':120", .ways = RUN | RUNTIME},
    {REACHES, "'control':'listen'", .ways = CONVERT | BASE},
    {REACHES, "[{'allow':['example.com:443']},{'allow':[]}]", .ways = CONTAINERS,
     .top = ", 'hooks': {'createRuntime': [{'path': '/init',"
            " 'args': ['sandlock-network', '{}', '[{\\'allow\\':', '[]}]']}]}"},
    {"network = {allow = [':80'], deny = ['a.test']}", "a name cannot be denied",
     .ways = NAMESPACED},
};
TABLE_TEST(the_bundle_suits_the_runtime_that_will_run_it, runtimes)

#define SYS_ADMIN .process = ", 'capabilities': {'bounding': ['CAP_SYS_ADMIN', 'CAP_KILL']}"

static const struct row engines[] = {
    {"", "'bounding':['CAP_KILL']", .ways = RUNTIME | BASE, SYS_ADMIN},
    {"", "CAP_SYS_ADMIN could undo the profile", .ways = HOOK, SYS_ADMIN},
    {"", "'--nosuid'", .ways = HOOK},
    {"", "'--nosuid'", .ways = 0, .process = ", 'noNewPrivileges': true"},
    {"", "/v is rslave, so a later mount", .ways = HOOK,
     .mounts = ", {'destination': '/v', 'source': '/ws', 'options': ['rbind', 'rslave']}"},
    {"limits.memory = '1M'", "the engine's `update` would put it back", .ways = HOOK,
     .platform = ", 'cgroupsPath': '/c', 'resources': {'memory': {'limit': -1}}"},
    {"", "crun would not hold the profile", .ways = BASE | HOOK,
     .top = ", 'annotations': {'run.oci.handler': 'wasm'}"},
    {"", "keeps the container's root from a hook", .ways = HOOK,
     .root = "/intermediate-mountpoint-1"},
    {"filesystem.deny = ['/ro/new']", "/v shows the host's /dev", .ways = CONTAINERS,
     .as_root = true, .mounts = ", {'destination': '/v', 'type': 'bind', 'source': '/dev'}"},
};
TABLE_TEST(what_an_engine_could_undo_is_taken_away_or_refused, engines)

static const struct row base_configs[] = {
    {"", "'future':{'a':[1]}", .ways = CONTAINERS, .top = ", 'future': {'a': [1]}"},
    {"", "'intelRdt':{}", .ways = CONTAINERS, .platform = ", 'intelRdt': {}"},
    {"", "'future':1,'options':['bind','odd'", .ways = CONTAINERS,
     .mounts = ", {'destination': '/v', 'source': '/ws', 'future': 1, 'options': ['bind', 'odd']}"},
    {"", "plan write /v;", .ways = CONTAINERS,
     .mounts = ", {'destination': '/v', 'source': '/ws', 'options': ['bind', 'ro', 'rw']}"},
    {"", "plan read /v;", .ways = CONTAINERS,
     .mounts = ", {'destination': '/v', 'source': '/ws', 'options': ['bind', 'rro', 'rw']}"},
    {"", "refused: mounts[5].source", .ways = CONTAINERS,
     .mounts = ", {'destination': '/v', 'type': 'bind'}"},
    {"", "refused: process.env", .ways = CONTAINERS, .process = ", 'env': 1"},
};
TABLE_TEST(an_engines_config_keeps_what_only_other_runtimes_know, base_configs)

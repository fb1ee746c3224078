/* The config that translation starts from: a job's built-in one, or an engine's made safe. */
#include <sys/stat.h>

#include "base/path.h"
#include "oci/config.h"
#include "oci/example.h"
#include "translate/translation.h"

/* crun 1.8 refuses version 1.2 and later. */
static const char job_config[] =
    "{'ociVersion': '1.0.2',"
    " 'process': {'terminal': false, 'user': {}, 'args': [], 'env': [], 'cwd': '/',"
    "  'capabilities': {'bounding': [], 'effective': [], 'permitted': []}},"
    " 'root': {'path': '/'},"
    " 'mounts': ["
    "  {'destination': '/proc', 'type': 'proc', 'source': 'proc',"
    "   'options': ['nosuid', 'nodev', 'noexec']},"
    "  {'destination': '/dev', 'type': 'tmpfs', 'source': 'tmpfs',"
    "   'options': ['ro', 'nosuid', 'noexec', 'mode=755']},"
    "  {'destination': '/dev/pts', 'type': 'devpts', 'source': 'devpts',"
    "   'options': ['nosuid', 'noexec', 'newinstance', 'ptmxmode=0666', 'mode=0620']},"
    "  {'destination': '/dev/shm', 'type': 'tmpfs', 'source': 'tmpfs',"
    "   'options': ['nosuid', 'nodev', 'mode=1777']}],"
    " 'linux': {'namespaces': [{'type': 'pid'}, {'type': 'mount'}, {'type': 'ipc'},"
    "  {'type': 'uts'}, {'type': 'cgroup'}, {'type': 'network'}]}}";

/* Paths that tell of the host's kernel, hardware or other users. */
static const char *const masked_paths[] = {
    "/proc/acpi",
    "/proc/asound",
    "/proc/interrupts",
    "/proc/kcore",
    "/proc/keys",
    "/proc/sched_debug",
    "/proc/latency_stats",
    "/proc/scsi",
    "/proc/timer_list",
    "/sys/firmware",
    "/sys/devices/virtual/powercap",
};

/* Root may write to these without any capability. */
static const char *const readonly_paths[] = {
    "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger",
};

static struct content own_filesystem(struct translation *t, const char *type, const char *options)
{
    const char *entry = text_format(t->arena,
                                    "{'destination': '/tmp', 'type': '%s', 'source': '%s', "
                                    "'options': ['nosuid', 'nodev', %s]}",
                                    type, type, options);
    struct json_reader reader = {.arena = t->arena, .err = t->err};
    struct oci_mount *mount = ARENA_NEW(t->arena, struct oci_mount);
    *mount = oci_mount_read_as_written(&reader, oci_parse_literal(t->arena, entry, t->err));
    return (struct content){
        .kind = PLACE_OWN, .type = S_IFDIR, .mount = mount, .needs_no_grant = true};
}

struct content base_tmpfs(struct translation *t, const char *options)
{
    struct content tmpfs = own_filesystem(t, "tmpfs", options);
    tmpfs.writable = tmpfs.granted = true;
    return tmpfs;
}

struct content base_empty_ramfs(struct translation *t)
{
    return own_filesystem(t, "ramfs", "'ro'");
}

int annotations_refuse_unknown(const struct json *config, enum translate_target target,
                               struct error *err)
{
    JSON_FOREACH (annotation, json_get(config, "annotations")) {
        const char *key = annotation->key;
        if (!key || !text_after(key, "io.sandlock.") || text_equal(key, PROFILE_ANNOTATION) ||
            text_equal(key, CONFINEMENT_ANNOTATION))
            continue;
        bool needs_us = text_after(key, MEMBER_ANNOTATION) || text_equal(key, EXPLAIN_ANNOTATION);
        if (needs_us && target == TARGET_OWN)
            continue;
        if (needs_us)
            return error_set(err, "annotations.%s: needs sandlock-oci as the runtime", key);
        return error_set(err,
                         "annotations.%s: is not known, so it would confine nothing; put the rules "
                         "in a profile, and name that with " PROFILE_ANNOTATION,
                         key);
    }
    return 0;
}

/* crun(1) would take these from an image, and then skip linux.seccomp or sandlock-init. */
int refuse_crun_overrides(struct translation *t)
{
    static const char *const overrides[] = {"run.oci.seccomp_bpf_data", "run.oci.handler"};
    for (size_t i = 0; i < ARRAY_LENGTH(overrides); i++)
        if (json_get(json_get(t->config, "annotations"), overrides[i]))
            return error_set(t->err,
                             "annotations.%s: with it, crun would not hold the profile; remove it "
                             "from the container or its image, or use sandlock-oci as the runtime",
                             overrides[i]);
    return 0;
}

static int start_from(struct translation *t, struct json *config)
{
    if (oci_base_read(t->arena, config, &t->base, t->err) < 0)
        return -1;
    t->config = config;
    t->process = json_get(config, "process");
    t->platform = json_ensure(t->arena, config, "linux", JSON_OBJECT);
    json_ensure(t->arena, config, "annotations", JSON_OBJECT);
    return 0;
}

static uint64_t inner_id(const struct translation *t, const struct profile_number *chosen,
                         uint64_t own)
{
    if (chosen->origin.key)
        return chosen->value;
    return t->mode.needs_uid_0 && t->host->uid != 0 ? 0 : own;
}

int translate_job_base(struct translation *t)
{
    struct json *config = oci_parse_literal(t->arena, job_config, t->err);
    struct json *user = json_get(json_get(config, "process"), "user");
    t->uid = (uid_t)inner_id(t, &t->request->policy->program.uid, t->host->uid);
    t->gid = (gid_t)inner_id(t, &t->request->policy->program.gid, t->host->gid);
    json_add(user, "uid", json_uint(t->arena, t->uid));
    json_add(user, "gid", json_uint(t->arena, t->gid));
    t->confinement.init = true;
    return start_from(t, config);
}

int translate_engine_base(struct translation *t)
{
    if (start_from(t, json_copy(t->arena, t->request->base)) < 0)
        return -1;
    if (!t->request->narrowing && json_get(json_get(t->config, "annotations"), PROFILE_ANNOTATION))
        return error_set(t->err, "annotations." PROFILE_ANNOTATION ": crun and runc would ignore "
                                 "it; remove it, and convert the profile that it names");
    if (annotations_refuse_unknown(t->config, t->request->target, t->err) < 0)
        return -1;
    if (!(t->base.new_namespaces & CLONE_NEWNS))
        return error_set(t->err, "linux.namespaces: a profile needs a new mount namespace; "
                                 "add {\"type\": \"mount\"}");

    /* An image can forge this annotation, which opens what the host's groups may read. */
    if (oci_config_keeps_groups(t->config))
        return error_set(t->err, "annotations." KEEP_GROUPS_ANNOTATION
                                 ": a profile does not let the host's groups in; leave out "
                                 "--group-add keep-groups, or set the annotation to 0");
    return 0;
}

int translate_kernel_paths(struct translation *t)
{
    /* The kernel lets an inner sandbox mount a /proc only if nothing is mounted on this one. */
    bool nests = t->result->nests;
    for (size_t i = 0; i < ARRAY_LENGTH(masked_paths); i++)
        if (!nests || !path_below(masked_paths[i], "/proc"))
            translation_include(t, t->platform, "maskedPaths", masked_paths[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(readonly_paths) && !nests; i++)
        translation_include(t, t->platform, "readonlyPaths", readonly_paths[i]);
    return 0;
}

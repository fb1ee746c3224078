/* The config that translation starts from: a job's built-in one, or an engine's made safe. */
#include <sys/stat.h>

#include "format/json_text.h"
#include "oci/config.h"
#include "oci/seccomp_rules.h"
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

static const char scratch_mount[] = "{'type': 'tmpfs', 'source': 'tmpfs',"
                                    " 'options': ['nosuid', 'nodev', 'mode=1777']}";

/* They tell of the host's kernel, hardware or other users. */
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

static struct json *parse_literal(struct translation *t, const char *literal)
{
    char *text = text_duplicate(t->arena, literal);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json_parse(t->arena, "the built-in config", text, strlen(text), t->err);
}

struct content base_scratch_folder(struct translation *t)
{
    return (struct content){.kind = PLACE_OWN,
                            .type = S_IFDIR,
                            .mount = parse_literal(t, scratch_mount),
                            .writable = true,
                            .always = true,
                            .granted = true};
}

/* The steps edit these members without looking at their types again. */
static int check_shape(struct translation *t)
{
    struct json_reader reader = {.arena = t->arena, .err = t->err};
    const struct json *config = json_read_object(&reader, t->request->base, NULL);
    json_require(&reader, config, "process");
    json_require(&reader, config, "root");
    json_need_string(&reader, json_read_object(&reader, config, "root"), "path");
    json_read_string(&reader, json_read_object(&reader, config, "annotations"),
                     CONFINEMENT_ANNOTATION);
    struct oci_hooks hooks;
    oci_hooks_read(&reader, json_read_object(&reader, config, "hooks"), &hooks);

    const struct json *process = json_read_object(&reader, config, "process");
    json_read_strings(&reader, process, "args");
    json_read_strings(&reader, process, "env");
    json_need_string(&reader, process, "cwd");
    for (const char *const *set = oci_capability_sets; *set; set++)
        json_read_strings(&reader, json_read_object(&reader, process, "capabilities"), *set);
    JSON_FOREACH (limit, json_read_array(&reader, process, "rlimits"))
        json_need_string(&reader, json_read_object(&reader, limit, NULL), "type");

    const struct json *platform = json_read_object(&reader, config, "linux");
    json_read_strings(&reader, platform, "maskedPaths");
    json_read_strings(&reader, platform, "readonlyPaths");
    JSON_FOREACH (namespace, json_read_array(&reader, platform, "namespaces")) {
        json_need_string(&reader, json_read_object(&reader, namespace, NULL), "type");
        json_read_string(&reader, namespace, "path");
    }
    JSON_FOREACH (device, json_read_array(&reader, platform, "devices")) {
        json_need_string(&reader, json_read_object(&reader, device, NULL), "path");
        json_need_string(&reader, device, "type");
    }

    const struct json *resources = json_read_object(&reader, platform, "resources");
    json_read_object(&reader, resources, "memory");
    json_read_object(&reader, resources, "pids");
    json_read_object(&reader, resources, "cpu");
    json_read_object(&reader, resources, "unified");

    const struct json *seccomp = json_read_object(&reader, platform, "seccomp");
    struct seccomp_rules rules;
    if (seccomp)
        seccomp_rules_read(&reader, seccomp, &rules);
    return reader.failed ? -1 : 0;
}

int annotations_refuse_unknown(const struct json *config, struct error *err)
{
    JSON_FOREACH (annotation, json_get(config, "annotations")) {
        const char *key = annotation->key;
        if (!key || !text_after(key, "io.sandlock.") || text_equal(key, PROFILE_ANNOTATION) ||
            text_equal(key, CONFINEMENT_ANNOTATION))
            continue;
        if (text_after(key, PROFILE_ANNOTATION "/"))
            return error_set(err,
                             "annotations.%s: a profile cannot be chosen for one container of a "
                             "pod; write " PROFILE_ANNOTATION ", which confines them all",
                             key);
        return error_set(err,
                         "annotations.%s: is not known, so it would confine nothing; put the rules "
                         "in a profile, and name that with " PROFILE_ANNOTATION,
                         key);
    }
    return 0;
}

static int refuse_unapplied_annotations(struct translation *t)
{
    const struct json *base = t->request->base;
    if (!t->request->narrowing && json_get(json_get(base, "annotations"), PROFILE_ANNOTATION))
        return error_set(t->err, "annotations." PROFILE_ANNOTATION ": crun and runc would ignore "
                                 "it; remove it, and convert the profile that it names");
    return annotations_refuse_unknown(base, t->err);
}

/* crun(1) would take these from an image, and then skip linux.seccomp or sandlock-init. */
static int refuse_crun_overrides(struct translation *t)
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

int translate_base(struct translation *t)
{
    if (!t->is_job && (check_shape(t) < 0 || refuse_unapplied_annotations(t) < 0))
        return -1;
    t->config = t->is_job ? parse_literal(t, job_config) : json_copy(t->arena, t->request->base);
    t->process = json_get(t->config, "process");
    t->platform = json_ensure(t->arena, t->config, "linux", JSON_OBJECT);
    if (!translation_unshares(t, "mount"))
        return error_set(t->err, "linux.namespaces: a profile needs a new mount namespace; "
                                 "add {\"type\": \"mount\"}");

    /* An image can forge it, and it opens what the host's groups may read. */
    if (oci_config_keeps_groups(t->config))
        return error_set(t->err, "annotations." KEEP_GROUPS_ANNOTATION
                                 ": a profile does not let the host's groups in; leave out "
                                 "--group-add keep-groups, or set the annotation to 0");

    if (t->request->target != TARGET_OWN && refuse_crun_overrides(t) < 0)
        return -1;
    json_ensure(t->arena, t->config, "annotations", JSON_OBJECT);
    for (size_t i = 0; i < ARRAY_LENGTH(masked_paths); i++)
        translation_include(t, t->platform, "maskedPaths", masked_paths[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(readonly_paths); i++)
        translation_include(t, t->platform, "readonlyPaths", readonly_paths[i]);
    return 0;
}

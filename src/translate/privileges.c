/* Takes from the program what could undo the profile. A job has no capability to begin with. */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "oci/process.h"
#include "translate/translation.h"
#include "translate/view/source_index.h"

/* With one of these a container's root could undo or get around the profile. */
static const char *const undoing_capabilities[] = {
    "CAP_SYS_ADMIN",  "CAP_SYS_MODULE",         "CAP_SYS_RAWIO",
    "CAP_SYS_PTRACE", "CAP_SYS_BOOT",           "CAP_DAC_READ_SEARCH",
    "CAP_NET_ADMIN",  "CAP_SYS_RESOURCE",       "CAP_BPF",
    "CAP_PERFMON",    "CAP_MAC_ADMIN",          "CAP_MAC_OVERRIDE",
    "CAP_MKNOD",      "CAP_CHECKPOINT_RESTORE",
};

static bool is_harmless(struct translation *t, const struct json *capability)
{
    /* A packet socket writes to the interface behind the packet filter. */
    if (t->has_gateway && strcasecmp(capability->text, "CAP_NET_RAW") == 0)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(undoing_capabilities); i++)
        if (strcasecmp(capability->text, undoing_capabilities[i]) == 0)
            return false;
    return true;
}

static bool names_a_harmless_device(struct translation *t, const struct json *rule)
{
    enum {
        TERMINAL_MAJOR = 136 /* engines allow each of /dev/pts */
    };
    dev_t number = device_number_of(t->arena, rule);
    if (!major(number) || major(number) == TERMINAL_MAJOR)
        return major(number);
    const struct json *unit = json_get(rule, "minor");
    return unit && unit->type == JSON_NUMBER && *unit->text != '-' &&
           !device_undoes_file_rules(t, S_IFCHR, number);
}

/* Whether a disk's node, once made, could be opened. A user namespace cannot make one. */
static bool may_open_disks(struct translation *t)
{
    struct json_reader reader = {.arena = t->arena, .err = t->err};
    bool allowed = true;
    bool has_cgroups = t->host->uid == 0 && t->host->can_limit(t->host, "pids");
    JSON_FOREACH (rule, json_read_array(&reader, json_get(t->platform, "resources"), "devices")) {
        const char *type = json_read_string(&reader, rule, "type") ?: "a";
        const char *access = json_read_string(&reader, rule, "access") ?: "rwm";
        if (json_read_bool(&reader, rule, "allow"))
            allowed |= !text_equal(access, "m") &&
                       !(text_equal(type, "c") && names_a_harmless_device(t, rule));
        else if (text_equal(type, "a") && text_equal(access, "rwm"))
            allowed = false;
    }
    return t->host->uid == 0 && !(t->base.new_namespaces & CLONE_NEWUSER) &&
           (allowed || reader.failed || !has_cgroups);
}

/* Behind the hook, the engine gives `exec` the capabilities that it meant the container to have. */
int refuse_what_exec_keeps(struct translation *t)
{
    JSON_FOREACH (capability, json_get(json_get(t->process, "capabilities"), "bounding")) {
        /* podman 4 gives CAP_MKNOD by default, and it is harmless if no disk can be opened. */
        bool is_useless = text_equal(capability->text, "CAP_MKNOD") && !may_open_disks(t);
        if (!is_harmless(t, capability) && !is_useless)
            return error_set(t->err,
                             "%s could undo the profile, and the engine's `exec` would keep it; "
                             "run without it (and without --privileged), or with sandlock-oci as "
                             "the runtime",
                             capability->text);
    }
    return 0;
}

/* A volume of the host's /dev has its disks, from which every denied file can be read. */
int refuse_hosts_devices(struct translation *t)
{
    bool has_file_rules = t->view != t->full_view;
    VECTOR_FOREACH (policy, &t->policies)
        has_file_rules |= (*policy)->filesystem.deny.count > 0;
    if (!has_file_rules || !may_open_disks(t))
        return 0;

    struct source_index index = source_index_of(t->view, t->mounts);
    string_list paths = source_index_paths(&index, "/dev");
    VECTOR_FOREACH (path, &paths)
        if (!view_mount_of(t->view, *path)->is.image)
            return error_set(t->err,
                             "%s shows the host's /dev, whose disks could undo the profile; run "
                             "without --privileged, or pass each device with --device",
                             *path);
    return 0;
}

int translate_privileges(struct translation *t)
{
    /* Where the member is absent, some runtimes leave root all that it has. */
    struct json *sets = json_ensure(t->arena, t->process, "capabilities", JSON_OBJECT);
    json_ensure(t->arena, sets, "bounding", JSON_ARRAY);
    for (const char *const *set = oci_capability_sets; *set; set++)
        translation_keep_if(t, sets, *set, is_harmless);
    json_set(t->process, "noNewPrivileges", json_bool(t->arena, true));
    return 0;
}

/* Devices beyond the standard ones: granted by name, or as GPUs. */
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "translate/translation.h"

const char *const standard_devices[] = {
    "/dev/null",  "/dev/zero",   "/dev/full",   "/dev/random", "/dev/urandom",
    "/dev/tty",   "/dev/ptmx",   "/dev/pts",    "/dev/fd",     "/dev/console",
    "/dev/stdin", "/dev/stdout", "/dev/stderr", NULL,
};

/* What the drivers need beside each card's own nodes. */
static const char *const shared_gpu_devices[] = {
    "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset", "/dev/kfd",
};

enum {
    GPU_LIMIT = 64,
    FIRST_RENDER_NODE = 128
};

bool device_is_standard(const char *path)
{
    for (const char *const *device = standard_devices; *device; device++)
        if (path_below(path, *device))
            return true;
    return false;
}

static bool grant_device(struct translation *t, const char *path, const struct origin *origin)
{
    struct resolution at = view_resolve(t->host_view, path);
    if (!S_ISCHR(at.file.type))
        return false;
    view_put(t->view, path,
             (struct content){.kind = PLACE_TREE,
                              .type = S_IFCHR,
                              .source = at.source,
                              .origin = origin,
                              .writable = true,
                              .granted = true});
    return true;
}

static bool grant_gpu(struct translation *t, uint64_t index, const struct origin *origin)
{
    const char *const nodes[] = {
        text_format(t->arena, "/dev/nvidia%" PRIu64, index),
        text_format(t->arena, "/dev/dri/card%" PRIu64, index),
        text_format(t->arena, "/dev/dri/renderD%" PRIu64, FIRST_RENDER_NODE + index),
    };
    bool found = false;
    for (size_t i = 0; i < ARRAY_LENGTH(nodes); i++)
        found |= grant_device(t, nodes[i], origin);
    return found;
}

int translate_gpus(struct translation *t)
{
    const struct profile_numbers *gpus = &t->request->policy->limits.gpu_devices;
    if (!gpus->origin.key)
        return 0;
    VECTOR_FOREACH (index, &gpus->values)
        if (!grant_gpu(t, *index, &gpus->origin))
            return translation_refuse(t, &gpus->origin,
                                      "this machine has no GPU %" PRIu64 "; [] grants all it has",
                                      *index);
    for (uint64_t index = 0; !gpus->values.count && index < GPU_LIMIT; index++)
        grant_gpu(t, index, &gpus->origin);
    for (size_t i = 0; i < ARRAY_LENGTH(shared_gpu_devices); i++)
        grant_device(t, shared_gpu_devices[i], &gpus->origin);
    return 0;
}

static void allow_in_cgroup(struct translation *t, const struct place *device)
{
    dev_t number = t->host->examine(t->host, device->is.source)->device;
    struct json *resources = json_ensure(t->arena, t->platform, "resources", JSON_OBJECT);
    struct json *rule =
        json_append(json_ensure(t->arena, resources, "devices", JSON_ARRAY), json_object(t->arena));
    json_add(rule, "allow", json_bool(t->arena, true));
    json_add(rule, "type", json_string(t->arena, S_ISBLK(device->is.type) ? "b" : "c"));
    json_add(rule, "major", json_uint(t->arena, major(number)));
    json_add(rule, "minor", json_uint(t->arena, minor(number)));
    json_add(rule, "access", json_string(t->arena, device->is.writable ? "rw" : "r"));
}

static bool is_hosts_device(const struct content *is)
{
    return is->kind == PLACE_TREE && (S_ISCHR(is->type) || S_ISBLK(is->type));
}

/* Stock runtimes put root's containers in a device cgroup that denies what is not listed. */
int translate_device_rules(struct translation *t)
{
    VECTOR_FOREACH (place, &t->view->places)
        if (t->host->uid == 0 && is_hosts_device(&(*place)->is))
            allow_in_cgroup(t, *place);
    return 0;
}

/* A driver without a fixed major number is recognized by its class in sysfs. */
bool device_undoes_file_rules(struct translation *t, mode_t type, dev_t number)
{
    enum {
        MEMORY_MAJOR = 1,
        SCSI_GENERIC_MAJOR = 21,
        FLASH_MAJOR = 90,
    };
    unsigned kind = major(number);
    unsigned unit = minor(number);
    if (!S_ISCHR(type))
        return S_ISBLK(type);
    if (kind == MEMORY_MAJOR)
        return unit == 1 || unit == 2 || unit == 4; /* mem, kmem and port */

    const char *entry = text_format(t->arena, "/sys/dev/char/%u:%u", kind, unit);
    const char *place = t->host->examine(t->host, entry)->target;
    if (place && text_matches_any(place, "*/bsg/* */nvme/* */nvme-subsystem/* */ubi/*"))
        return true;
    return kind == SCSI_GENERIC_MAJOR || kind == FLASH_MAJOR;
}

dev_t device_number_of(struct arena *arena, const struct json *object)
{
    struct error malformed; /* which the runtime refuses */
    struct json_reader reader = {.arena = arena, .err = &malformed};
    return makedev(json_read_uint(&reader, object, "major", UINT32_MAX, 0),
                   json_read_uint(&reader, object, "minor", UINT32_MAX, 0));
}

/* Where sysfs is not mounted, the usual name is all there is to go by. */
static bool is_named_like_a_disk(const char *path)
{
    return text_matches_any(path, "/dev/bsg/* /dev/nvme* /dev/ng[0-9]*");
}

static bool keeps_engine_device(struct translation *t, const struct json *device)
{
    const char *path = path_join(t->arena, "/", json_get(device, "path")->text);
    const char *letter = json_get(device, "type")->text;
    mode_t type = text_equal(letter, "b") ? S_IFBLK : text_equal(letter, "p") ? S_IFIFO : S_IFCHR;
    const struct place *place = view_find(t->view, path);
    if (place && place->is.origin)
        return true;
    return (t->view == t->full_view || device_is_standard(path)) && !is_named_like_a_disk(path) &&
           !device_undoes_file_rules(t, type, device_number_of(t->arena, device));
}

static bool binds_a_disk(struct translation *t, const struct content *device)
{
    return is_named_like_a_disk(device->source) ||
           device_undoes_file_rules(t, device->type,
                                    t->host->examine(t->host, device->source)->device);
}

int translate_devices(struct translation *t)
{
    translation_keep_if(t, t->platform, "devices", keeps_engine_device);
    VECTOR_FOREACH (each, &t->view->places) {
        struct content *device = &(*each)->is;
        if (!is_hosts_device(device))
            continue;
        if (!device->origin && binds_a_disk(t, device))
            *device = (struct content){.type = S_IFREG};
        else if (device->origin && !device->writable &&
                 !(t->uses_landlock && translation_rely_on_landlock(t, LANDLOCK_ABI_FILES)))
            return translation_refuse(t, device->origin,
                                      "%s is a device, which only Landlock can keep read-only, and "
                                      "%s; grant it under `write`",
                                      (*each)->path, translation_landlock_lack(t));
    }
    return 0;
}

/* Gives the terminal a name, and a read-only mount through which its mode cannot be changed. */
int translate_terminal(struct translation *t)
{
    const struct content console = {
        .kind = PLACE_TREE, .type = S_IFCHR, .source = t->request->terminal, .granted = true};
    if (console.source)
        t->result->terminal = view_put(t->view, "/dev/console", console)->is.source;
    return 0;
}

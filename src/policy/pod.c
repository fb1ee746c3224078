#include "policy/pod.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "format/json_reader.h"
#include "translate/translate.h"

enum {
    COMMAND_LINE_LIMIT = 1024 * 1024,
    SHORT_ID_LENGTH = 12,
};

static const char *text_of(const struct json *object, const char *key)
{
    const struct json *value = json_get(object, key);
    return value && value->type == JSON_STRING ? value->text : NULL;
}

static pid_t find_network_owner(struct arena *arena, const struct json *config)
{
    JSON_FOREACH (namespace, json_get(json_get(config, "linux"), "namespaces")) {
        const char *rest = text_after(text_of(namespace, "path") ?: "", "/proc/") ?: "";
        size_t digits = strcspn(rest, "/");
        uint64_t pid = 0;
        if (text_equal(rest + digits, "/ns/net") &&
            text_to_uint(text_copy(arena, rest, digits), INT32_MAX, &pid))
            return (pid_t)pid;
    }
    return 0;
}

/* podman leaves a container's name out of its config, but gives it to conmon(8), our parent. */
static const char *name_from_conmon(struct arena *arena, const char *id)
{
    const char *path = text_format(arena, "/proc/%d/cmdline", getppid());
    const struct buffer line = file_read_or_empty(arena, AT_FDCWD, path, COMMAND_LINE_LIMIT);
    const char *flag = "", *name = NULL, *its_id = NULL;
    for (const char *word = line.data; word < line.data + line.length; word += strlen(word) + 1) {
        name = name ?: text_equal(flag, "-n") ? word : NULL;
        its_id = its_id ?: text_equal(flag, "-c") ? word : NULL;
        flag = word;
    }
    return its_id && text_equal(its_id, id) ? name : NULL;
}

static bool is_podmans_pause(struct arena *arena, const struct json *config, const char *id)
{
    const struct json *program = json_first(json_get(json_get(config, "process"), "args"));
    if (!program || !text_equal(program->text ?: "", "/catatonit"))
        return false;
    const char *name = name_from_conmon(arena, id) ?: "";
    return strspn(name, "0123456789abcdef") == SHORT_ID_LENGTH &&
           text_equal(name + SHORT_ID_LENGTH, "-infra");
}

static bool ends_in_name(const char *whole, const char *name)
{
    size_t length = strlen(whole), size = strlen(name);
    return length >= size && text_equal(whole + length - size, name) &&
           (length == size || whole[length - size - 1] == '-');
}

/* From the file that podman writes, since an image can set the variable. "" if there is none. */
static const char *host_name_of(struct arena *arena, const struct json *config)
{
    JSON_FOREACH (mount, json_get(config, "mounts")) {
        if (!text_equal(text_of(mount, "destination") ?: "", "/etc/hostname"))
            continue;
        const char *path = text_of(mount, "source") ?: "";
        const char *text = file_read_or_empty(arena, AT_FDCWD, path, HOST_NAME_MAX + 1).data;
        return text_copy(arena, text, strcspn(text, "\n"));
    }
    return "";
}

/*
 * podman calls it POD-NAME, and either part may have dashes. The host name is as a rule the pod's.
 * Where it does not settle the matter, any NAME that fits counts, so that none is missed.
 */
static int find_podmans_annotation(struct arena *arena, const struct json *config, const char *name,
                                   const struct json **found, struct error *err)
{
    const struct json *annotations = json_get(config, "annotations");
    const char *rest = text_after(text_after(name, host_name_of(arena, config)) ?: "", "-");
    *found = rest ? json_get(annotations, text_format(arena, MEMBER_ANNOTATION "%s", rest)) : NULL;
    size_t shortest = *found ? strlen(rest) + 1 : 0;
    JSON_FOREACH (annotation, annotations) {
        const char *named = text_after(annotation->key ?: "", MEMBER_ANNOTATION);
        if (!named || strlen(named) < shortest || !ends_in_name(name, named))
            continue;
        if (*found)
            return error_set(err, "annotations.%s and %s both fit the container %s; remove one",
                             annotation->key, (*found)->key, name);
        *found = annotation;
    }
    return 0;
}

static const struct json *first_member_annotation(const struct json *annotations)
{
    JSON_FOREACH (annotation, annotations)
        if (text_after(annotation->key ?: "", MEMBER_ANNOTATION))
            return annotation;
    return NULL;
}

static int find_profile(struct arena *arena, const struct json *config, const char *id,
                        struct pod_member *member, struct error *err)
{
    const struct json *annotations = json_get(config, "annotations");
    const struct json *found = first_member_annotation(annotations);
    if (!found || member->is_pause)
        return 0;
    const char *name = member->is_under_cri
                           ? text_of(annotations, "io.kubernetes.cri.container-name")
                           : name_from_conmon(arena, id);
    if (!member->is_in_pod || !name)
        return error_set(err,
                         "annotations.%s: is for a container of a pod, with sandlock-oci as the "
                         "runtime of containerd or podman; write " PROFILE_ANNOTATION,
                         found->key);
    if (member->is_under_cri)
        found = json_get(annotations, text_format(arena, MEMBER_ANNOTATION "%s", name));
    else if (find_podmans_annotation(arena, config, name, &found, err) < 0)
        return -1;
    struct json_reader reader = {.arena = arena, .err = err};
    member->profile = json_read_string(&reader, found, NULL);
    return reader.failed ? -1 : 0;
}

int pod_member_read(struct arena *arena, const struct json *config, const char *id,
                    struct pod_member *member, struct error *err)
{
    const struct json *annotations = json_get(config, "annotations");
    /* Only podman copies an image's annotations. An image can change this one, but not remove it.
     */
    bool is_podmans = json_get(annotations, "io.container.manager");
    const char *kind = is_podmans ? NULL : text_of(annotations, "io.kubernetes.cri.container-type");
    *member = (struct pod_member){
        .is_in_pod = kind || json_get(annotations, "io.kubernetes.cri-o.SandboxID"),
        .is_pause = kind ? text_equal(kind, "sandbox") : is_podmans_pause(arena, config, id),
        .is_under_cri = kind != NULL,
    };
    member->network_owner = member->is_in_pod ? find_network_owner(arena, config) : 0;
    return find_profile(arena, config, id, member, err);
}

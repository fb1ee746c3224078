/* --isolation=landlock: the job stays among the host's files, and its view becomes rules. */
#include <sys/param.h>
#include <sys/stat.h>

#include "base/path.h"
#include "oci/process.h"
#include "profile/keys.h"
#include "translate/translation.h"

/* Not /dev/pts or /dev/console: they are the host's, with the user's other terminals. */
static const char *const harmless_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
};

/* What is the job's own in a namespace, and is the host's here if a grant names it. */
static const char *const shared_folders[] = {"/dev/pts", "/dev/shm"};

static int open_ports(struct translation *t)
{
    const port_ranges *ports = &t->request->open_ports;
    if (!ports->count)
        return 0;
    if (!port_ranges_hold_all(ports) && t->host->landlock_abi < LANDLOCK_ABI_TCP)
        return error_set(
            t->err,
            "--open-ports: before Linux 6.7, Landlock cannot tell ports apart; open all, with '*'");
    /* Even of another port: Landlock does not see the one that listen(2) chooses by itself. */
    const struct origin *deny_bind = profile_key_origin(t->request->policy, "network.deny_bind");
    if (deny_bind)
        return translation_refuse(t, deny_bind,
                                  "--isolation=landlock cannot hold it beside --open-ports; remove "
                                  "it, and open only the ports that you mean");
    t->file_rules.ports = *ports;
    return 0;
}

int translate_landlock_only_base(struct translation *t)
{
    /* The system call filter closes what this very ABI leaves open. */
    if (!translation_rely_on_landlock(t, MAX(t->host->landlock_abi, LANDLOCK_ABI_FILES)))
        return error_set(t->err,
                         "--isolation=landlock needs Landlock; use Linux 5.19 or later with "
                         "landlock in its lsm= list, and in a container a seccomp profile "
                         "that allows the landlock_* calls");
    if (open_ports(t) < 0)
        return -1;
    json_remove(t->platform, "namespaces");
    t->base.new_namespaces = 0;
    json_remove(t->config, "mounts");
    /* Nothing is mounted. /proc and /dev stay in the view, as a grant of `/` stops at them. */
    size_t kept = 0;
    VECTOR_FOREACH (mount, &t->base.mounts)
        if (!text_after(mount->destination, "/dev/"))
            t->base.mounts.items[kept++] = *mount;
    t->base.mounts.count = kept;
    return 0;
}

/* Rights reach all that is below a rule, so nothing there can have fewer. */
static int refuse_narrowing(struct translation *t)
{
    place_list places = view_sorted(t->view);
    VECTOR_FOREACH (each, &places) {
        const struct place *place = *each;
        const struct place *outer = place_enclosing(place);
        if (place_is_mount(place) && !place->is.writable && outer && outer->is.kind == PLACE_TREE &&
            outer->is.writable)
            return translation_refuse(t, place->is.origin,
                                      "%s is inside the write grant %s, where --isolation=landlock "
                                      "cannot keep it from being changed; " NARROW_THE_GRANT,
                                      place->path, outer->path);
    }
    return 0;
}

static void grant(struct translation *t, const char *path, mode_t type, bool writable)
{
    view_put(t->view, path,
             (struct content){.kind = PLACE_TREE,
                              .type = type,
                              .source = path,
                              .writable = writable,
                              .granted = true});
}

static void vacate(struct translation *t, const char *path)
{
    view_put(t->view, path, (struct content){.type = S_IFDIR});
}

/*
 * A folder in /proc appears with each process, so it cannot be granted entry by entry. The kernel
 * keeps the memory, environment and descriptors of those outside the Landlock domain closed.
 */
static void grant_proc(struct translation *t)
{
    grant(t, "/proc", S_IFDIR, false);
    JSON_FOREACH (masked, json_get(t->platform, "maskedPaths"))
        if (!path_below(masked->text, "/proc"))
            VECTOR_PUSH(t->arena, &t->file_rules.except, masked->text);
    json_remove(t->platform, "maskedPaths");
    json_remove(t->platform, "readonlyPaths");
}

static void grant_devices(struct translation *t)
{
    vacate(t, "/dev");
    for (size_t i = 0; i < ARRAY_LENGTH(harmless_devices); i++)
        grant(t, harmless_devices[i], S_IFCHR, true);
    if (view_mount_of(t->view, "/dev/pts")->is.writable)
        grant(t, "/dev/ptmx", S_IFCHR, true);

    for (size_t i = 0; i < ARRAY_LENGTH(shared_folders); i++)
        if (view_mount_of(t->view, shared_folders[i])->is.kind == PLACE_TREE)
            VECTOR_PUSH(
                t->arena, &t->result->notes,
                text_format(t->arena,
                            "with --isolation=landlock, the %s that is granted is the host's",
                            shared_folders[i]));
}

/* Where the profile says /tmp, it means the job's own. */
static const char *relocate(struct translation *t, const char *path)
{
    const char *rest = text_after(path, "/tmp");
    if (!rest || (*rest && *rest != '/') ||
        view_mount_of(t->view, path_join(t->arena, "/", path))->is.kind != PLACE_OWN)
        return path;
    return text_format(t->arena, "%s%s", t->result->scratch, rest);
}

static void point_to_scratch(struct translation *t)
{
    struct arena *arena = t->arena;
    oci_process_add_env(arena, t->process, text_format(arena, "TMPDIR=%s", t->result->scratch));
    VECTOR_FOREACH (entry, &t->request->policy->program.env) {
        const char *value = strchr(entry->value, '=') + 1;
        oci_process_add_env(arena, t->process,
                            text_format(arena, "%.*s%s", (int)(value - entry->value), entry->value,
                                        relocate(t, value)));
    }
    struct json *cwd = json_get(t->process, "cwd");
    if (text_equal(cwd->text, "/tmp"))
        cwd->text = t->result->scratch;
}

static void add_to_scratch(struct translation *t, const char *path, mode_t mode, const char *target)
{
    VECTOR_PUSH(t->arena, &t->result->files, (struct bundle_file){path, mode, target});
}

/* Links stand in for the mounts by which the grants in the real home would show. */
static void link_grants(struct translation *t, const struct place *folder, const char *path)
{
    add_to_scratch(t, path, S_IFDIR | 0700, NULL);
    for (const struct place *place = folder->first_child; place; place = place->next_sibling) {
        const char *inner = path_join(t->arena, path, path_name(place->path));
        if (place->is.kind == PLACE_PLAIN)
            link_grants(t, place, inner);
        else
            add_to_scratch(t, inner, S_IFLNK, place->path);
    }
}

static void move_home(struct translation *t)
{
    const char *home = path_join(t->arena, t->result->scratch, "home");
    link_grants(t, t->home, path_name(home));
    vacate(t, t->home->path);
    JSON_FOREACH (variable, json_get(t->process, "env")) {
        const char *options = text_after(variable->text, JAVA_OPTIONS "=");
        if (text_equal(variable->text, text_format(t->arena, "HOME=%s", t->host->home)))
            variable->text = text_format(t->arena, "HOME=%s", home);
        /* Java takes neither folder from the environment. */
        else if (options && !strpbrk(home, " \t\n'\""))
            variable->text =
                text_format(t->arena, JAVA_OPTIONS "=-Duser.home=%s -Djava.io.tmpdir=%s %s", home,
                            t->result->scratch, options);
    }
}

/* A new folder in the caller's TMPDIR stands in for the private /tmp, and holds the home. */
static void grant_scratch(struct translation *t)
{
    bool has_own_tmp = view_find(t->view, "/tmp")->is.kind == PLACE_OWN;
    bool has_own_home = t->home && t->home->is.kind == PLACE_OWN;
    if (!has_own_tmp && !has_own_home)
        return;
    const char *chosen = environment_get(&t->host->environment, "TMPDIR");
    const char *folder =
        view_resolve(t->host_view, chosen && *chosen == '/' ? chosen : "/tmp").path;
    t->result->scratch = path_join(t->arena, folder, t->request->scratch_name);
    if (has_own_tmp) {
        point_to_scratch(t);
        vacate(t, "/tmp");
    }
    if (has_own_home)
        move_home(t);
    grant(t, t->result->scratch, S_IFDIR, true);
}

/* An ordinary job has these of its own, so its profile does not ask for them. */
static void name_what_is_closed(struct translation *t)
{
    string_list flags = {0};
    if (view_mount_of(t->view, "/dev/shm")->is.kind != PLACE_TREE)
        VECTOR_PUSH(t->arena, &flags, "-w /dev/shm for multiprocessing");
    if (view_mount_of(t->view, "/dev/pts")->is.kind != PLACE_TREE)
        VECTOR_PUSH(t->arena, &flags, "-w /dev/pts for a pty");
    if (!t->request->open_ports.count)
        VECTOR_PUSH(t->arena, &flags, "--open-ports for a server on loopback");
    if (flags.count)
        VECTOR_PUSH(t->arena, &t->result->notes_on_failure,
                    text_format(t->arena, "with --isolation=landlock, a job needs %s",
                                text_join(t->arena, &flags, ", ")));
}

int translate_landlock_only_view(struct translation *t)
{
    if (refuse_narrowing(t) < 0)
        return -1;
    grant_proc(t);
    grant_devices(t);
    grant_scratch(t);
    name_what_is_closed(t);
    t->file_rules.alone = t->result->landlock_only = true;
    return 0;
}

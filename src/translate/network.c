/*
 * [network]: a createRuntime hook that runs sandlock-network with the rules as its arguments, and
 * the mount points on which that puts its files. network/settings.h lists the arguments.
 */
#include <sys/stat.h>

#include "base/path.h"
#include "profile/keys.h"
#include "profile/network_rule.h"
#include "translate/translation.h"

enum {
    /* The kernel gives a program's arguments a quarter of its stack limit: as a rule, 2 MiB. */
    ARGUMENTS_SIZE_LIMIT = 1024 * 1024,
    HOOK_TIMEOUT_SECONDS = 120,
    FIRST_UNPRIVILEGED_PORT = 1024,
};

static bool reaches_out(const struct profile *policy)
{
    return policy->network.allow.count || policy->network.allows_all_but_denied;
}

/* The first key that needs sandlock-network, or NULL. A job's own loopback needs no filter. */
static const struct origin *first_key(const struct translation *t, const struct profile *policy)
{
    static const char *const keys[] = {"network.allow", "network.deny", "network.allow_bind",
                                       "network.deny_bind"};
    if (!t->mode.engine_has_network && !reaches_out(policy) && !policy->network.allow_bind.count)
        return NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (profile_key_origin(policy, keys[i]))
            return profile_key_origin(policy, keys[i]);
    return policy->network.allow_list.key ? &policy->network.allow_list : NULL;
}

/* The profile's reader has checked the rule, so this does not fail. */
static struct network_rule parse_allowed(struct translation *t, const struct profile_text *written)
{
    struct network_rule rule;
    if (network_rule_parse(t->arena, written->value, RULE_ALLOWS, &rule, t->err) < 0)
        return (struct network_rule){0};
    return rule;
}

static const struct origin *first_name(struct translation *t, const struct profile *policy)
{
    VECTOR_FOREACH (written, &policy->network.allow)
        if (parse_allowed(t, written).name)
            return &written->origin;
    return NULL;
}

/* podman makes a container's own namespace as netns/netns-ID. A pod's is /proc/PID/ns/net. */
static bool has_own_network(struct translation *t)
{
    const struct json *kind =
        json_get(json_get(t->config, "annotations"), "io.kubernetes.cri-o.ContainerType");
    if (kind && kind->type == JSON_STRING && text_equal(kind->text, "sandbox"))
        return false;
    const char *path = t->base.network_path;
    if (!path)
        return t->base.new_namespaces & CLONE_NEWNET;
    return text_after(path_name(path), "netns-") &&
           text_equal(path_name(path_parent(t->arena, path)), "netns");
}

static int check_engine(struct translation *t, const struct profile *policy)
{
    if (!has_own_network(t))
        return translation_refuse(t, first_key(t, policy),
                                  "the container shares its network with the host, a pod or "
                                  "another container, which the rules would bind too; give it a "
                                  "network of its own, or remove [network]");
    const struct origin *deny_bind = profile_key_origin(policy, "network.deny_bind");
    if (deny_bind && t->host->uid != 0)
        return translation_refuse(t, deny_bind,
                                  "a rootless engine forwards ports through the container's own "
                                  "loopback; remove it, and publish only the ports that you mean");
    return 0;
}

/* Returns the path of a file that the helper can mount on: the one in view, or an empty one. */
static const char *mount_point(struct translation *t, const char *path)
{
    struct resolution at = view_resolve(t->view, path);
    if (S_ISREG(at.file.type) && at.mount->is.kind != PLACE_OWN)
        return at.path;
    view_generate(t->view, at.path, "");
    return at.path;
}

static void make_mount_points(struct translation *t, const struct profile *policy)
{
    if (!t->mode.engine_has_network && reaches_out(policy))
        t->network.resolver = mount_point(t, "/etc/resolv.conf");
    if (!first_name(t, policy))
        return;
    t->network.hosts = mount_point(t, "/etc/hosts");

    /* Without this, glibc takes only the first line of /etc/hosts that has the name. */
    struct resolution options = view_resolve(t->view, "/etc/host.conf");
    if (!options.file.type && options.mount->is.kind == PLACE_FOLDER)
        view_generate(t->view, options.path, "multi on\n");
}

int translate_network_files(struct translation *t)
{
    VECTOR_FOREACH (policy, &t->policies) {
        if (!first_key(t, *policy))
            continue;
        if (t->mode.engine_has_network && check_engine(t, *policy) < 0)
            return -1;
        t->network.filtered = true;
        make_mount_points(t, *policy);
    }
    return 0;
}

static void add_argument(struct translation *t, string_list *args, const char *key,
                         const char *value)
{
    if (value)
        VECTOR_PUSH(t->arena, args, text_format(t->arena, "%s=%s", key, value));
}

/* For the helper's messages about the rules that follow. */
static void add_place(struct translation *t, string_list *args, const struct origin *origin)
{
    add_argument(t, args, "at", text_printable(t->arena, origin_text(t->arena, origin)));
}

/* Each rule once. Those that the helper may have to report on are told where they were written. */
static void add_rules(struct translation *t, string_list *args, const char *key,
                      const profile_texts *rules)
{
    struct map seen = {0};
    VECTOR_FOREACH (written, rules) {
        if (!map_add(t->arena, &seen, written->value))
            continue;
        if (text_equal(key, "allow")) {
            struct network_rule rule = parse_allowed(t, written);
            if (rule.name || subnet_is_loopback(&rule.subnet) || rule.protocols == PROTOCOL_ICMP)
                add_place(t, args, &written->origin);
        }
        add_argument(t, args, key, written->value);
    }
}

static bool is_denied(const struct translation *t, const char *path)
{
    return path && view_mount_of(t->view, path)->is.kind == PLACE_MASK;
}

static int add_files(struct translation *t, const struct profile *policy, string_list *args)
{
    const struct origin *name = first_name(t, policy);
    if (name && is_denied(t, t->network.hosts))
        return translation_refuse(
            t, name,
            "allowed names are written to /etc/hosts, which filesystem.deny covers; "
            "leave that file out of it, or allow addresses");
    if (name)
        add_argument(t, args, "hosts", t->network.hosts);
    if (!is_denied(t, t->network.resolver))
        add_argument(t, args, "resolver", t->network.resolver);
    if (t->mode.hooks_need_root)
        add_argument(t, args, "root", json_get(json_get(t->config, "root"), "path")->text);
    return 0;
}

/* An engine's resolver file may be out of the program's view, so it is read where it comes from. */
static const char *engine_resolver(struct translation *t)
{
    struct resolution at = view_resolve(t->full_view, "/etc/resolv.conf");
    return S_ISREG(at.file.type) ? at.source : NULL;
}

static void append_hook(struct translation *t, const char *stage, const string_list *args)
{
    struct json *hook = translation_add_hook(t, stage, t->request->network_program, args);
    if (t->mode.hooks_block_signals)
        json_add(hook, "timeout", json_int(t->arena, HOOK_TIMEOUT_SECONDS));
}

static int add_hook(struct translation *t, const struct profile *policy)
{
    string_list args = {0};
    VECTOR_PUSH(t->arena, &args, NETWORK_HELPER);
    VECTOR_PUSH(t->arena, &args, t->mode.engine_has_network ? "filter" : "connect");
    if (policy == t->request->narrowing)
        add_argument(t, &args, "layer", "annotation");
    if (t->mode.engine_has_network)
        add_argument(t, &args, "nameservers", engine_resolver(t));
    if (add_files(t, policy, &args) < 0)
        return -1;
    if (policy->network.port_remap.value)
        add_argument(t, &args, "port_remap", "true");
    if (policy->network.allows_all_but_denied)
        add_argument(t, &args, "default", "allow");
    add_rules(t, &args, "allow", &policy->network.allow);
    add_rules(t, &args, "deny", &policy->network.deny);
    if (policy->network.allow_bind.count)
        add_place(t, &args, &policy->network.allow_bind.items[0].origin);
    add_rules(t, &args, "allow_bind", &policy->network.allow_bind);
    add_rules(t, &args, "deny_bind", &policy->network.deny_bind);
    if (strlen(text_join(t->arena, &args, " ")) + args.count * sizeof(char *) >
        ARGUMENTS_SIZE_LIMIT)
        return translation_refuse(t, first_key(t, policy),
                                  "the network rules take more than the limit "
                                  "of 1 MiB; join addresses into CIDR ranges");

    /* A createContainer hook runs in the namespaces, and lets the other hook in. */
    if (t->mode.hides_from_hooks && t->host->uid != 0) {
        string_list inside = text_split(t->arena, NETWORK_HELPER " filter door=knocks", ' ');
        append_hook(t, "createContainer", &inside);
        add_argument(t, &args, "door", "awaits");
    }
    append_hook(t, "createRuntime", &args);
    return 0;
}

/* A job has no capability, yet may ping, and listen on the ports that it is allowed. */
int translate_network_sysctls(struct translation *t)
{
    if (!t->network.filtered)
        return 0;
    port_ranges ranges = {0};
    VECTOR_FOREACH (entry, &t->request->policy->network.allow_bind)
        if (port_ranges_parse(t->arena, entry->value, &ranges, t->err) < 0)
            return -1;
    unsigned lowest = FIRST_UNPRIVILEGED_PORT;
    VECTOR_FOREACH (range, &ranges)
        if (range->last > 0 && range->first < lowest)
            lowest = range->first;

    struct json *parameters = json_ensure(t->arena, t->platform, "sysctl", JSON_OBJECT);
    json_add(parameters, "net.ipv4.ping_group_range",
             json_string(t->arena, text_format(t->arena, "%u %u", t->gid, t->gid)));
    json_add(parameters, "net.ipv4.ip_unprivileged_port_start",
             json_string(t->arena, text_format(t->arena, "%u", lowest)));
    return 0;
}

static void describe(struct translation *t, enum plan_access access, const char *detail,
                     const profile_texts *rules)
{
    VECTOR_FOREACH (rule, rules)
        VECTOR_PUSH(t->arena, &t->result->plan_lines,
                    (struct plan_line){access, rule->value, detail});
}

static void summarize(struct translation *t, const struct profile *policy)
{
    if (policy->network.allows_all_but_denied)
        VECTOR_PUSH(t->arena, &t->result->plan_lines, (struct plan_line){PLAN_REACH, "*", ""});
    describe(t, PLAN_REACH, "", &policy->network.allow);
    describe(t, PLAN_DENY, "as a destination", &policy->network.deny);
    describe(t, PLAN_LISTEN, "", &policy->network.allow_bind);
    describe(t, PLAN_DENY, "as a listening port", &policy->network.deny_bind);
}

int translate_network(struct translation *t)
{
    if (!t->network.filtered)
        return 0;
    VECTOR_FOREACH (policy, &t->policies) {
        if (first_key(t, *policy) && add_hook(t, *policy) < 0)
            return -1;
        summarize(t, *policy);
    }
    return 0;
}

/* [network]: a createRuntime hook that runs sandlock-network with network/settings.h's document. */
#include <sys/stat.h>

#include "base/path.h"
#include "format/json_text.h"
#include "profile/keys.h"
#include "profile/network_rule.h"
#include "translate/translation.h"

enum {
    /* The kernel gives a program's arguments a quarter of its stack limit: as a rule, 2 MiB. */
    ARGUMENTS_SIZE_LIMIT = 1024 * 1024,
    ARGUMENT_SIZE = 64 * 1024, /* and one of them 128 KiB */
    HOOK_TIMEOUT_SECONDS = 120,
    FIRST_UNPRIVILEGED_PORT = 1024,
};

static bool reaches_out(const struct profile *policy)
{
    return policy->network.allow.count || policy->network.allows_all_but_denied ||
           policy->http.allow.count;
}

/* The first key that needs sandlock-network, or NULL. A job's own loopback needs no filter. */
static const struct origin *first_key(const struct translation *t, const struct profile *policy)
{
    static const char *const keys[] = {"network.allow", "network.deny", "network.allow_bind",
                                       "network.deny_bind"};
    if (!t->mode.engine_has_network && !reaches_out(policy) && !policy->network.allow_bind.count)
        return http_first_rule(policy);
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (profile_key_origin(policy, keys[i]))
            return profile_key_origin(policy, keys[i]);
    return policy->network.allow_list.key ? &policy->network.allow_list : http_first_rule(policy);
}

static profile_texts allow_rules(struct translation *t, const struct profile *policy)
{
    profile_texts rules = {0};
    if (!policy->http.allow.count)
        return policy->network.allow;
    VECTOR_EXTEND(t->arena, &rules, &policy->network.allow);
    http_add_hosts(t, policy, &rules);
    return rules;
}

/* Like a lone network.deny, a lone http.deny or credential takes nothing else from a container. */
static bool allows_all(const struct translation *t, const struct profile *policy)
{
    return policy->network.allows_all_but_denied ||
           (t->mode.engine_has_network && http_first_rule(policy) && !reaches_out(policy) &&
            !policy->network.allow_list.key && !policy->network.allow_bind.count);
}

/* The profile's reader has checked the rule, so this does not fail. */
static struct network_rule parse(struct arena *arena, struct translation *t,
                                 const struct profile_text *written)
{
    struct network_rule rule;
    if (network_rule_parse(arena, written->value, RULE_ALLOWS, &rule, t->err) < 0)
        return (struct network_rule){0};
    return rule;
}

static int check_rules(struct translation *t, const struct profile *policy)
{
    bool is_wide = allows_all(t, policy);
    if (policy->credentials.auth.count && !is_wide && !reaches_out(policy) &&
        !t->request->audits_network)
        return translation_refuse(t, &policy->credentials.auth.items[0].origin,
                                  "a credential opens nothing; allow its host too, in http.allow "
                                  "(--http-allow) or network.allow");
    const profile_texts allowed = allow_rules(t, policy);
    VECTOR_FOREACH (written, &allowed) {
        AUTO_ARENA struct arena scratch = {0};
        struct network_rule rule = parse(&scratch, t, written);
        is_wide |= network_rule_is_wide(&rule);
        if (subnet_is_loopback(&rule.subnet) && !t->mode.engine_has_network &&
            (!rule_holds_localhost(&rule) || rule.protocols == PROTOCOL_ICMP))
            return translation_refuse(t, &written->origin,
                                      "of the host's loopback, a job reaches only TCP and UDP "
                                      "ports of 127.0.0.1 and ::1; write localhost:PORT");
    }
    VECTOR_FOREACH (written, &policy->network.deny)
        if (is_wide && parse(t->arena, t, written).name)
            return translation_refuse(t, &written->origin,
                                      "a name cannot be denied where any address is allowed, as "
                                      "its address would get round that; list what is allowed");
    return 0;
}

/* podman makes a container's own namespace as netns/netns-ID. A pod's is /proc/PID/ns/net. */
bool config_has_own_network(struct arena *arena, const struct json *config)
{
    const struct json *kind =
        json_get(json_get(config, "annotations"), "io.kubernetes.cri-o.ContainerType");
    if (kind && kind->type == JSON_STRING && text_equal(kind->text, "sandbox"))
        return false;
    struct oci_base base;
    struct error refused_elsewhere;
    if (oci_base_read(arena, config, &base, &refused_elsewhere) < 0)
        return false;
    const char *path = base.network_path;
    if (!path)
        return base.new_namespaces & CLONE_NEWNET;
    return text_after(path_name(path), "netns-") &&
           text_equal(path_name(path_parent(arena, path)), "netns");
}

static int check_engine(struct translation *t, const struct profile *policy)
{
    if (policy == t->request->member_narrowing)
        return translation_refuse(t, first_key(t, policy),
                                  "a pod's containers share one network; move this to the pod's "
                                  "profile, which " PROFILE_ANNOTATION " names");
    if (!t->request->pod_process && !config_has_own_network(t->arena, t->config))
        return translation_refuse(t, first_key(t, policy),
                                  "the container shares its network with the host, a pod or "
                                  "another container, which the rules would bind too; give it a "
                                  "network of its own, or remove [network]%s",
                                  t->mode.exec_skips_init ? OR_OUR_RUNTIME " of a pod" : "");
    const struct origin *deny_bind = profile_key_origin(policy, "network.deny_bind");
    if (deny_bind && t->host->uid != 0)
        return translation_refuse(t, deny_bind,
                                  "a rootless engine forwards ports through the container's own "
                                  "loopback; remove it, and publish only the ports that you mean");
    return 0;
}

/* The host's resolver applies its own search domains. With ours, each would be refused in turn. */
static void generate_resolver_file(struct translation *t)
{
    view_generate(t->view, view_resolve(t->view, "/etc/resolv.conf").path,
                  "nameserver 192.0.0.1\nsearch .\n");
}

/* The gateway trusts these, so the container must not write them. An image's own is not trusted. */
static const char *engine_file(struct translation *t, const char *path)
{
    struct resolution at = view_resolve(t->full_view, path);
    if (!S_ISREG(at.file.type) || at.mount->is.image || !text_equal(at.mount->path, at.path))
        return NULL;
    struct place *shown = view_find(t->view, at.path);
    if (shown && shown->is.kind == PLACE_TREE)
        shown->is.writable = false;
    return at.source;
}

int translate_network_files(struct translation *t)
{
    t->has_gateway = t->request->records_network;
    VECTOR_FOREACH (policy, &t->policies) {
        if (check_rules(t, *policy) < 0 ||
            (first_key(t, *policy) && t->mode.engine_has_network && check_engine(t, *policy) < 0))
            return -1;
        t->has_gateway |= first_key(t, *policy) != NULL;
    }
    if (!t->has_gateway)
        return 0;
    bool engine = t->mode.engine_has_network;
    t->hosts_file = engine ? engine_file(t, "/etc/hosts") : "/etc/hosts";
    t->resolver_file = engine ? engine_file(t, "/etc/resolv.conf") : "/etc/resolv.conf";
    if (!engine)
        generate_resolver_file(t);
    return 0;
}

void network_add_rules(struct translation *t, struct json *object, const char *key,
                       const profile_texts *rules)
{
    struct map seen = {0};
    VECTOR_FOREACH (written, rules)
        if (map_add(t->arena, &seen, written->value))
            json_append(json_ensure(t->arena, object, key, JSON_ARRAY),
                        json_string(t->arena, written->value));
}

static void add_switch(struct translation *t, struct json *object, const char *key, bool is_on)
{
    if (is_on)
        json_add(object, key, json_bool(t->arena, true));
}

static void add_text(struct translation *t, struct json *object, const char *key, const char *text)
{
    if (text)
        json_add(object, key, json_string(t->arena, text));
}

static struct json *layer_of(struct translation *t, const struct profile *policy, struct json *http)
{
    struct json *layer = json_object(t->arena);
    const profile_texts allowed = allow_rules(t, policy);
    add_switch(t, layer, "allowAll", allows_all(t, policy));
    network_add_rules(t, layer, "allow", &allowed);
    network_add_rules(t, layer, "deny", &policy->network.deny);
    network_add_rules(t, layer, "allowBind", &policy->network.allow_bind);
    network_add_rules(t, layer, "denyBind", &policy->network.deny_bind);
    if (http)
        json_add(layer, "http", http);
    return layer;
}

bool is_network_hook(const struct json *hook)
{
    const struct json *name = json_first(json_get(hook, "args"));
    return name && name->type == JSON_STRING && text_equal(name->text, NETWORK_HELPER) &&
           name->next;
}

/* A network has one gateway, so ours takes over the rules that podman's hook has put there. */
static int take_earlier_layers(struct translation *t, const char *stage, struct json *layers)
{
    struct json *hooks = json_get(t->config, "hooks"), *others = json_array(t->arena);
    JSON_FOREACH (hook, json_get(hooks, stage)) {
        if (!is_network_hook(hook)) {
            json_append(others, json_copy(t->arena, hook));
            continue;
        }
        struct buffer text = {0};
        for (const struct json *piece = json_first(json_get(hook, "args"))->next->next; piece;
             piece = piece->next)
            buffer_add_text(t->arena, &text, piece->text ?: "");
        const struct json *earlier =
            text.length ? json_parse(t->arena, NETWORK_HELPER, text.data, text.length, t->err)
                        : NULL;
        if (text.length && !earlier)
            return error_advise(t->err, "make the container anew");
        JSON_FOREACH (layer, earlier)
            json_append(layers, json_copy(t->arena, layer));
    }
    if (json_get(hooks, stage))
        json_set(hooks, stage, others);
    return 0;
}

static void append_hook(struct translation *t, const char *stage, const struct json *settings,
                        const char *layers)
{
    string_list args = {0};
    VECTOR_PUSH(t->arena, &args, NETWORK_HELPER);
    VECTOR_PUSH(t->arena, &args, json_format(t->arena, settings, JSON_COMPACT));
    for (size_t length; (length = strnlen(layers, ARGUMENT_SIZE)); layers += length)
        VECTOR_PUSH(t->arena, &args, text_copy(t->arena, layers, length));
    struct json *hook = translation_add_hook(t, stage, t->request->network_program, &args);
    json_remove(hook, "env"); /* It then has the runtime's, with the caller's proxies. */
    if (t->mode.hooks_block_signals)
        json_add(hook, "timeout", json_int(t->arena, HOOK_TIMEOUT_SECONDS));
}

static struct json *settings_of(struct translation *t)
{
    const struct profile *policy = t->policies.items[0];
    struct json *settings = json_object(t->arena);
    bool engine = t->mode.engine_has_network;
    add_switch(t, settings, "engine", engine);
    add_switch(t, settings, "audit", t->request->audits_network);
    add_switch(t, settings, "optional",
               !engine && !first_key(t, policy) && !t->request->audits_network);
    add_switch(t, settings, "portRemap", policy->network.port_remap.value);
    /* A file that is covered cannot be replaced, as the package of the roots would do. */
    add_switch(t, settings, "coversRoots",
               view_find(t->view, TRUST_FOLDER) &&
                   !view_resolve(t->view, "/etc/ssl").mount->is.writable);
    if (t->request->pod_process)
        json_add(settings, "podProcess", json_int(t->arena, t->request->pod_process));
    add_text(t, settings, "podFolder", t->request->pod_folder);
    add_text(t, settings, "hostsFile", t->hosts_file);
    add_text(t, settings, "resolverFile", t->resolver_file);
    if (!engine && policy->network.allow_bind.count)
        add_text(t, settings, "bindPlace",
                 text_printable(
                     t->arena, origin_text(t->arena, &policy->network.allow_bind.items[0].origin)));
    return settings;
}

static int add_hooks(struct translation *t)
{
    struct json *layers = json_array(t->arena), *settings = settings_of(t);
    const struct origin *first = NULL;
    VECTOR_FOREACH (policy, &t->policies) {
        if (first_key(t, *policy) || !t->mode.engine_has_network)
            json_append(layers,
                        layer_of(t, *policy, t->http_layers.items[policy - t->policies.items]));
        first = first ?: first_key(t, *policy);
    }
    if (take_earlier_layers(t, "createContainer", layers) < 0 ||
        take_earlier_layers(t, "createRuntime", layers) < 0)
        return -1;
    const char *text = json_format(t->arena, layers, JSON_COMPACT);
    if (strlen(text) > ARGUMENTS_SIZE_LIMIT)
        return translation_refuse(t, first,
                                  "the network rules take more than the limit "
                                  "of 1 MiB; join addresses into CIDR ranges");

    /* A createContainer hook runs in the namespaces, and lets the other hook in. */
    if (t->mode.hides_from_hooks && t->host->uid != 0) {
        struct json *inside = json_object(t->arena);
        add_text(t, inside, "control", "connect");
        append_hook(t, "createContainer", inside, "");
        add_text(t, settings, "control", "listen");
    }
    append_hook(t, "createRuntime", settings, text);
    return 0;
}

/* A job has no capability, yet may ping, and listen on the ports that it is allowed. */
int translate_network_sysctls(struct translation *t)
{
    if (!first_key(t, t->request->policy) && !t->request->audits_network)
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
    if (allows_all(t, policy))
        VECTOR_PUSH(t->arena, &t->result->plan_lines, (struct plan_line){PLAN_REACH, "*", ""});
    describe(t, PLAN_REACH, "", &policy->network.allow);
    describe(t, PLAN_DENY, "as a destination", &policy->network.deny);
    describe(t, PLAN_REACH, "as a request", &policy->http.allow);
    describe(t, PLAN_DENY, "as a request", &policy->http.deny);
    describe(t, PLAN_AUTH, "", &policy->credentials.auth);
    describe(t, PLAN_LISTEN, "", &policy->network.allow_bind);
    describe(t, PLAN_DENY, "as a listening port", &policy->network.deny_bind);
}

int translate_network(struct translation *t)
{
    if (!t->has_gateway)
        return 0;
    VECTOR_FOREACH (policy, &t->policies)
        summarize(t, *policy);
    return add_hooks(t);
}

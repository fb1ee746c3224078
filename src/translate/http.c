/* [http] and [credentials]: what the job's view and variables need, and a layer's "http". */
#include "base/path.h"
#include "profile/credential.h"
#include "profile/keys.h"
#include "translate/translation.h"

enum {
    USUAL_SECRET_LENGTH = 40,
};

const struct origin *http_first_rule(const struct profile *policy)
{
    return profile_key_origin(policy, "http.allow")
               ?: profile_key_origin(policy, "http.deny")
                      ?: profile_key_origin(policy, "credentials.auth");
}

/* The profile's reader has checked each of these, so they do not fail. */

static struct http_rule rule_of(struct translation *t, const struct profile_text *written)
{
    struct http_rule rule;
    return http_rule_parse(t->arena, written->value, &rule, t->err) < 0 ? (struct http_rule){0}
                                                                        : rule;
}

static struct auth_rule auth_of(struct translation *t, const struct profile_text *written)
{
    struct auth_rule rule;
    return auth_rule_parse(t->arena, written->value, &rule, t->err) < 0
               ? (struct auth_rule){.credential = ""}
               : rule;
}

static struct credential credential_of(struct translation *t, const struct profile_text *written)
{
    struct credential credential;
    return credential_parse(t->arena, written->value, &credential, t->err) < 0
               ? (struct credential){.name = "", .place = ""}
               : credential;
}

void http_add_hosts(struct translation *t, const struct profile *policy, profile_texts *allowed)
{
    struct profile_numbers ports = profile_http_ports(t->arena, policy);
    VECTOR_FOREACH (written, &policy->http.allow) {
        const struct network_rule host = rule_of(t, written).host;
        const char *target = host.name ? host.name
                             : host.subnet.family != AF_UNSPEC
                                 ? subnet_address(t->arena, &host.subnet)
                                 : "*";
        VECTOR_FOREACH (port, &ports.values)
            if (network_rule_covers(&host, PROTOCOL_TCP, (unsigned)*port))
                VECTOR_PUSH(
                    t->arena, allowed,
                    (struct profile_text){.value = network_rule_format(t->arena, PROTOCOL_TCP,
                                                                       target, (unsigned)*port),
                                          .origin = written->origin});
    }
}

static int check_ports(struct translation *t, const struct port_set *ports,
                       const struct profile_text *written, struct http_rule rule)
{
    VECTOR_FOREACH (port, &rule.host.ports)
        if (!port_set_has(ports, *port))
            return translation_refuse(t, &written->origin,
                                      "this would never match, as the rules do not bind port %u; "
                                      "add it to http.ports (--http-port)",
                                      *port);
    return 0;
}

static int check_rules(struct translation *t, const struct profile *policy)
{
    struct port_set ports = {0};
    struct profile_numbers listed = profile_http_ports(t->arena, policy);
    VECTOR_FOREACH (port, &listed.values)
        port_set_mark(&ports, (unsigned)*port, (unsigned)*port, true);
    const profile_texts *const lists[] = {&policy->http.allow, &policy->http.deny};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        VECTOR_FOREACH (written, lists[i])
            if (check_ports(t, &ports, written, rule_of(t, written)) < 0)
                return -1;
    VECTOR_FOREACH (written, &policy->credentials.auth)
        if (check_ports(t, &ports, written, auth_of(t, written).requests) < 0)
            return -1;
    return 0;
}

/* Under an engine the current directory is whatever the engine left. */
static const char *host_path(struct translation *t, const struct profile_text *written)
{
    if (*written->value == '/' || t->mode.paths_are_hosts)
        return translation_absolute(t, t->host->directory, written);
    translation_refuse(t, &written->origin, "this is a file of the host; write its whole path");
    return NULL;
}

/* A job could otherwise read the secret, or choose what the next run takes for it. */
static const char *protect_file(struct translation *t, const struct profile_text *written,
                                grant_list *list)
{
    const char *path = host_path(t, written);
    if (!path)
        return NULL;
    const struct grant file = {written, .at = view_resolve(t->host_view, path)};
    if (!file.at.file.type && !t->mode.runs_later) {
        (void)!translation_refuse_missing(t, written, &file.at);
        return NULL;
    }
    VECTOR_PUSH(t->arena, list, file);
    return path;
}

static const char *value_in(const string_list *environment, const char *name)
{
    VECTOR_FOREACH (entry, environment)
        if (text_after(text_after(*entry, name) ?: "", "="))
            return *entry + strlen(name) + 1;
    return NULL;
}

static const char *dummy_of(struct arena *arena, size_t length)
{
    char *dummy = arena_alloc(arena, length + 1, 1);
    credential_write_dummy(dummy, length);
    return dummy;
}

/* As long as the secret where that is known, so that it is also what a response shows. */
static int add_dummy(struct translation *t, const struct origin *origin, const char *name)
{
    bool is_known = t->mode.runs_as_caller && !t->mode.runs_later;
    const char *value = is_known ? value_in(&t->host->environment, name) : NULL;
    const char *dummy = dummy_of(t->arena, value ? strcspn(value, "\r\n") : USUAL_SECRET_LENGTH);
    const char *given = t->mode.engine_can_exec ? value_in(&t->base.env, name) : NULL;
    if (given && !text_equal(given, dummy))
        return translation_refuse(t, origin,
                                  "the engine gives the container %s, which it is not to read; "
                                  "leave that variable out",
                                  name);
    t->result->uses_secret_variable = true;
    VECTOR_PUSH(t->arena, &t->variables, text_format(t->arena, "%s=%s", name, dummy));
    return 0;
}

/* The name of a variable of the job's whose value is `secret`, or NULL. */
static const char *variable_holding(struct translation *t, const char *secret)
{
    JSON_FOREACH (entry, json_get(t->process, "env"))
        if (text_equal(strchr(entry->text, '=') + 1, secret))
            return text_copy(t->arena, entry->text, strcspn(entry->text, "="));
    return NULL;
}

/* program.env wins over the dummy, and the caller may have the secret under a second name. */
int http_refuse_exposed_secrets(struct translation *t)
{
    VECTOR_FOREACH (policy, &t->policies) {
        VECTOR_FOREACH (written, &(*policy)->credentials.from) {
            const struct credential credential = credential_of(t, written);
            const char *secret = credential.source == SOURCE_VARIABLE
                                     ? value_in(&t->host->environment, credential.place)
                                     : NULL;
            /* A job that starts a job has only the dummy, which it may pass on. */
            if (!secret || !*secret || text_equal(secret, dummy_of(t->arena, strlen(secret))))
                continue;
            const char *name = variable_holding(t, secret);
            if (name)
                return translation_refuse(t, &written->origin,
                                          "the job's variable %s would hold this secret; do not "
                                          "set it or pass it on, as %s gets a dummy by itself",
                                          name, credential.place);
        }
    }
    return 0;
}

/* Returns it as sandlock-http is to have it, or NULL. */
static const char *place_source_of(struct translation *t, const struct profile_text *written)
{
    const struct credential credential = credential_of(t, written);
    if (credential.source == SOURCE_VARIABLE)
        return add_dummy(t, &written->origin, credential.place) < 0 ? NULL : written->value;
    if (credential.source == SOURCE_FILE) {
        struct profile_text *file = ARENA_NEW(t->arena, struct profile_text);
        *file = (struct profile_text){credential.place, .origin = written->origin};
        const char *path = protect_file(t, file, &t->secret_files);
        return path ? credential_with_file(t->arena, written->value, path) : NULL;
    }
    if (!t->mode.passes_descriptors)
        translation_refuse(t, &written->origin,
                           "only `run` has the caller's descriptors; use file: or env:");
    else if ((uint64_t)credential.descriptor <= STDERR_FILENO + t->request->preserved_descriptors)
        translation_refuse(t, &written->origin,
                           "--preserve-fds gives the job this descriptor; use a higher one");
    else
        return written->value;
    return NULL;
}

/* Of two sources with one name the later holds, but the job is kept from both. */
static int add_credentials(struct translation *t, const struct profile *policy, struct json *http)
{
    struct map used = {0}, sources = {0};
    VECTOR_FOREACH (written, &policy->credentials.auth)
        map_add(t->arena, &used, auth_of(t, written).credential);
    VECTOR_FOREACH (written, &policy->credentials.from) {
        const char *name = credential_of(t, written).name, *source = place_source_of(t, written);
        if (!source)
            return -1;
        if (!map_get(&used, name))
            return translation_refuse(
                t, &written->origin,
                "no rule says where %s goes; add one to its auth (--http-auth)", name);
        map_put(t->arena, &sources, name, json_string(t->arena, source));
    }
    struct map listed = {0};
    VECTOR_FOREACH (written, &policy->credentials.auth) {
        const char *name = auth_of(t, written).credential;
        struct json *source = map_get(&sources, name);
        if (!source)
            return translation_refuse(t, &written->origin,
                                      "%s has no source; give its from (--credential %s=SOURCE)",
                                      name, name);
        if (map_add(t->arena, &listed, name))
            json_append(json_ensure(t->arena, http, "credentials", JSON_ARRAY), source);
    }
    return 0;
}

static int add_own_ca(struct translation *t, const struct profile *policy, struct json *http)
{
    if (!policy->config.http_ca.value)
        return 0;
    const char *ca = protect_file(t, &policy->config.http_ca, &t->fixed_files);
    const char *key = ca ? protect_file(t, &policy->config.http_key, &t->secret_files) : NULL;
    if (!key)
        return -1;
    json_add(http, "ca", json_string(t->arena, ca));
    json_add(http, "key", json_string(t->arena, key));
    return 0;
}

static int add_ca_places(struct translation *t, const struct profile *policy, struct json *http)
{
    VECTOR_FOREACH (written, &policy->config.http_inject_ca) {
        const char *path = translation_absolute(t, t->start, written);
        if (!path)
            return -1;
        json_append(json_ensure(t->arena, http, "injectCa", JSON_ARRAY),
                    json_string(t->arena, path));
    }
    if (!policy->config.http_ca_out.value)
        return 0;
    const char *path = host_path(t, &policy->config.http_ca_out);
    if (!path)
        return -1;
    json_add(http, "caOut", json_string(t->arena, path));
    /* A profile may point a variable at it, and the job's /tmp is not the host's. */
    const struct place *inside = view_resolve(t->view, path).mount;
    if (inside->is.writable && text_equal(place_filesystem(inside), "tmpfs"))
        json_add(http, "showCaOut", json_bool(t->arena, true));
    return 0;
}

static int refuse_idle_keys(struct translation *t, const struct profile *policy)
{
    static const char *const keys[] = {"config.http_ca", "config.http_key", "config.http_ca_out",
                                       "config.http_inject_ca"};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        const struct origin *origin = profile_key_origin(policy, keys[i]);
        if (origin && !http_first_rule(policy))
            return translation_refuse(t, origin,
                                      "there is a CA only with a rule in [http] or [credentials]; "
                                      "add one, or remove this");
    }
    const struct origin *ca = profile_key_origin(policy, keys[0]);
    const struct origin *key = profile_key_origin(policy, keys[1]);
    if (!ca != !key)
        return translation_refuse(t, ca ?: key, "give both --http-ca and --http-key, or neither");
    return 0;
}

static int describe_policy(struct translation *t, const struct profile *policy, struct json *http)
{
    if (refuse_idle_keys(t, policy) < 0 || add_credentials(t, policy, http) < 0)
        return -1;
    if (!http_first_rule(policy))
        return 0;
    struct profile_numbers ports = profile_http_ports(t->arena, policy);
    VECTOR_FOREACH (port, &ports.values)
        json_append(json_ensure(t->arena, http, "ports", JSON_ARRAY), json_uint(t->arena, *port));
    network_add_rules(t, http, "allow", &policy->http.allow);
    network_add_rules(t, http, "deny", &policy->http.deny);
    network_add_rules(t, http, "auth", &policy->credentials.auth);
    return check_rules(t, policy) < 0 || add_own_ca(t, policy, http) < 0
               ? -1
               : add_ca_places(t, policy, http);
}

/* The CA is made when the container starts, so only the names of its files are known here. */
static int add_trust(struct translation *t, const struct origin *origin)
{
    static const char *const bundle_variables[] = {
        "SSL_CERT_FILE", "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE",
        "PIP_CERT",      "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    };
    if (view_mount_of(t->view, TRUST_FOLDER)->is.kind != PLACE_OWN)
        return translation_refuse(t, origin,
                                  "the CA goes in " TRUST_FOLDER ", and this /dev is the host's; "
                                  "grant single devices instead");
    view_put(t->view, TRUST_FOLDER, base_tmpfs(t, "'noexec', 'mode=755'"));
    for (size_t i = 0; i < ARRAY_LENGTH(bundle_variables); i++)
        VECTOR_PUSH(
            t->arena, &t->variables,
            text_format(t->arena, "%s=" TRUST_FOLDER "/" TRUST_BUNDLE, bundle_variables[i]));
    VECTOR_PUSH(t->arena, &t->variables, "NODE_EXTRA_CA_CERTS=" TRUST_FOLDER "/" TRUST_CA);
    VECTOR_PUSH(t->arena, &t->variables, "DENO_CERT=" TRUST_FOLDER "/" TRUST_CA);
    t->java_options = "-Djavax.net.ssl.trustStore=" TRUST_FOLDER "/" TRUST_JAVA;
    return 0;
}

int translate_http(struct translation *t)
{
    const struct origin *first = NULL;
    VECTOR_FOREACH (policy, &t->policies) {
        struct json *http = json_object(t->arena);
        if (describe_policy(t, *policy, http) < 0)
            return -1;
        VECTOR_PUSH(t->arena, &t->http_layers, http_first_rule(*policy) ? http : NULL);
        first = first ?: http_first_rule(*policy);
    }
    return first ? add_trust(t, first) : 0;
}

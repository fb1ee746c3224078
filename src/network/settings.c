#include "network/settings.h"

#include "format/json_reader.h"
#include "format/json_text.h"

enum {
    LISTED_RANGE_LIMIT = 64, /* the ports of a larger range are held only once in use */
};

static void read_rules(struct json_reader *reader, const struct json *layer, const char *key,
                       enum rule_sense sense, rule_list *rules)
{
    string_list texts = json_read_strings(reader, layer, key);
    rules->items =
        arena_grow(reader->arena, NULL, texts.count + 3, &rules->capacity, sizeof(*rules->items));
    VECTOR_FOREACH (text, &texts) {
        struct network_rule rule;
        struct error invalid;
        if (network_rule_parse(reader->arena, *text, sense, &rule, &invalid) < 0)
            json_reject(reader, layer, key, "%s", invalid.message);
        else
            VECTOR_PUSH(reader->arena, rules, rule);
    }
}

static port_ranges read_ports(struct json_reader *reader, const struct json *layer, const char *key)
{
    port_ranges ranges = {0};
    struct error invalid;
    string_list texts = json_read_strings(reader, layer, key);
    VECTOR_FOREACH (text, &texts)
        if (port_ranges_parse(reader->arena, *text, &ranges, &invalid) < 0)
            json_reject(reader, layer, key, "%s", invalid.message);
    return ranges;
}

static void narrow_ports(struct json_reader *reader, const struct json *layer,
                         struct settings *settings)
{
    struct port_set allowed = {0};
    port_ranges ranges = read_ports(reader, layer, "allowBind");
    VECTOR_FOREACH (range, &ranges) {
        port_set_mark(&allowed, range->first, range->last, true);
        if (range->last - range->first < LISTED_RANGE_LIMIT)
            port_set_mark(&settings->listed, range->first, range->last, true);
    }
    ranges = read_ports(reader, layer, "denyBind");
    VECTOR_FOREACH (range, &ranges)
        port_set_mark(&allowed, range->first, range->last, false);
    for (size_t i = 0; i < sizeof(allowed.bits); i++) {
        settings->bindable.bits[i] &= allowed.bits[i];
        settings->listed.bits[i] &= settings->bindable.bits[i];
    }
}

/* Parses each text of an array into a new item of `list`. */
#define READ_PARSED(reader, object, key, list, parse)                                            \
    JSON_FOREACH (item, json_read_array(reader, object, key)) {                                  \
        __typeof__(*(list)->items) parsed;                                                       \
        struct error invalid;                                                                    \
        if (parse((reader)->arena, json_need_string(reader, item, NULL), &parsed, &invalid) < 0) \
            json_reject(reader, item, NULL, "%s", invalid.message);                              \
        else                                                                                     \
            VECTOR_PUSH((reader)->arena, list, parsed);                                          \
    }

static struct http_layer read_http(struct json_reader *reader, const struct json *http)
{
    struct http_layer layer = {
        .ca = json_read_string(reader, http, "ca"),
        .key = json_read_string(reader, http, "key"),
        .ca_out = json_read_string(reader, http, "caOut"),
        .shows_ca_out = json_read_bool(reader, http, "showCaOut"),
        .inject_ca = json_read_paths(reader, http, "injectCa"),
    };
    JSON_FOREACH (port, json_read_array(reader, http, "ports"))
        VECTOR_PUSH(reader->arena, &layer.ports,
                    (uint16_t)json_read_uint(reader, port, NULL, UINT16_MAX, 0));
    READ_PARSED(reader, http, "allow", &layer.allow, http_rule_parse)
    READ_PARSED(reader, http, "deny", &layer.deny, http_rule_parse)
    READ_PARSED(reader, http, "credentials", &layer.credentials, credential_parse)
    READ_PARSED(reader, http, "auth", &layer.auth, auth_rule_parse)
    return layer;
}

static void read_layers(struct json_reader *reader, const struct json *layers,
                        struct settings *settings)
{
    port_set_mark(&settings->bindable, 1, UINT16_MAX, true);
    JSON_FOREACH (item, json_read_array(reader, layers, NULL)) {
        struct layer layer = {0};
        read_rules(reader, json_read_object(reader, item, NULL), "allow", RULE_ALLOWS,
                   &layer.allow);
        read_rules(reader, item, "deny", RULE_DENIES, &layer.deny);
        if (json_read_bool(reader, item, "allowAll"))
            VECTOR_PUSH(reader->arena, &layer.allow, (struct network_rule){.protocols = PROTOCOLS});
        layer.http = read_http(reader, json_read_object(reader, item, "http"));
        VECTOR_PUSH(reader->arena, &settings->layers, layer);
        narrow_ports(reader, item, settings);
    }
    if (!settings->layers.count)
        json_reject(reader, layers, NULL, "there is no layer");
}

int settings_parse(struct arena *arena, char *const *args, struct settings *settings,
                   struct error *err)
{
    static const struct named_value roles[] = {
        {"listen", CONTROL_LISTEN}, {"connect", CONTROL_CONNECT}, {0}};
    if (!*args || **args != '{')
        return error_set(err, "this is a hook that " PACKAGE_NAME " puts in a config; if an "
                              "earlier version converted this bundle, convert it again");
    const struct json *document = json_parse(arena, "settings", *args, strlen(*args), err);
    struct json_reader reader = {.arena = arena, .err = err, .failed = !document};
    settings->engine = json_read_bool(&reader, document, "engine");
    settings->control = json_read_named(&reader, document, "control", roles, CONTROL_NONE);
    settings->check = json_read_bool(&reader, document, "check");
    settings->audit = json_read_bool(&reader, document, "audit");
    settings->optional = json_read_bool(&reader, document, "optional");
    settings->port_remap = json_read_bool(&reader, document, "portRemap");
    settings->covers_roots = json_read_bool(&reader, document, "coversRoots");
    settings->record = json_read_string(&reader, document, "record");
    settings->hosts_file = json_read_string(&reader, document, "hostsFile");
    settings->resolver_file = json_read_string(&reader, document, "resolverFile");
    settings->pod_process = (pid_t)json_read_int(&reader, document, "podProcess", 1, INT32_MAX, 0);
    settings->pod_folder = json_read_string(&reader, document, "podFolder");
    settings->bind_place = json_read_string(&reader, document, "bindPlace");
    if (reader.failed || settings->control == CONTROL_CONNECT)
        return reader.failed ? -1 : 0;

    struct buffer text = {0};
    while (*++args)
        buffer_add_text(arena, &text, *args);
    const struct json *layers = json_parse(arena, "layers", text.data ?: "", text.length, err);
    if (layers)
        read_layers(&reader, layers, settings);
    return !layers || reader.failed ? -1 : 0;
}

bool http_layer_binds(const struct http_layer *layer, unsigned port)
{
    VECTOR_FOREACH (each, &layer->ports)
        if (!port || *each == port)
            return true;
    return false;
}

bool settings_intercept(const struct settings *settings, unsigned port)
{
    VECTOR_FOREACH (layer, &settings->layers)
        if (http_layer_binds(&layer->http, port))
            return true;
    return false;
}

bool settings_reach_out(const struct settings *settings)
{
    VECTOR_FOREACH (rule, &settings->layers.items[0].allow)
        if (!subnet_is_loopback(&rule->subnet))
            return true;
    return settings->audit;
}

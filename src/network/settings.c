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
    settings->record = json_read_string(&reader, document, "record");
    settings->hosts_file = json_read_string(&reader, document, "hostsFile");
    settings->resolver_file = json_read_string(&reader, document, "resolverFile");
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

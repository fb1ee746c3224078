#include "network/nftables.h"

#include <nftables/libnftables.h>

#include "format/json_text.h"

enum {
    /* In a user namespace, a transaction must fit the default buffer of a socket. */
    ELEMENTS_AT_A_TIME = 2000,
};

static int open_context(void *context, struct error *err)
{
    struct firewall *firewall = context;
    firewall->nft = nft_ctx_new(NFT_CTX_DEFAULT);
    if (!firewall->nft || nft_ctx_buffer_output(firewall->nft) ||
        nft_ctx_buffer_error(firewall->nft))
        return error_errno(err, "open nftables");
    return 0;
}

int nftables_open(struct firewall *firewall, const struct sandbox *sandbox, struct error *err)
{
    return sandbox_run(sandbox, open_context, firewall, err);
}

static int run(struct firewall *firewall, const char *commands, unsigned flags, struct error *err)
{
    nft_ctx_output_set_flags(firewall->nft, flags);
    if (nft_run_cmd_from_buffer(firewall->nft, commands) == 0)
        return 0;
    const char *said = nft_ctx_get_error_buffer(firewall->nft);
    return error_set(err,
                     "load the packet filter: %.*s; the kernel needs nf_tables, with its inet "
                     "family and reject",
                     (int)strcspn(said, "\n"), said);
}

/* {VERB: {KIND: {"family": "inet", "table": ours, "name": NAME}}}; returns the innermost. */
static struct json *add_command(struct firewall *firewall, struct json *document, const char *verb,
                                const char *kind, const char *name)
{
    struct arena *arena = &firewall->arena;
    struct json *command =
        json_append(json_ensure(arena, document, "nftables", JSON_ARRAY), json_object(arena));
    struct json *object =
        json_ensure(arena, json_ensure(arena, command, verb, JSON_OBJECT), kind, JSON_OBJECT);
    json_add(object, "family", json_string(arena, "inet"));
    json_add(object, "table", json_string(arena, firewall->table));
    json_add(object, "name", json_string(arena, name));
    return object;
}

static int run_json(struct firewall *firewall, const struct json *document, struct error *err)
{
    return run(firewall, json_format(&firewall->arena, document, JSON_COMPACT),
               NFT_CTX_OUTPUT_JSON | NFT_CTX_OUTPUT_NUMERIC_PROTO, err);
}

static int send_some_elements(struct firewall *firewall, struct error *err)
{
    struct arena *arena = &firewall->arena;
    struct json *document = json_object(arena);
    struct map by_set = {0};
    size_t left = firewall->elements.count;
    for (int i = 0; i < ELEMENTS_AT_A_TIME && left; i++) {
        const struct firewall_element *element = &firewall->elements.items[--left];
        struct json *values = map_get(&by_set, element->set);
        if (!values) {
            values = json_add(add_command(firewall, document, "add", "element", element->set),
                              "elem", json_array(arena));
            map_put(arena, &by_set, element->set, values);
        }
        json_append(values, json_copy(arena, element->value));
    }
    if (run_json(firewall, document, err) < 0)
        return -1; /* They stay for the next commit. */
    firewall->elements.count = left;
    return 0;
}

int nftables_commit(struct firewall *firewall, struct error *err)
{
    if (firewall->declarations.length && run(firewall, firewall->declarations.data, 0, err) < 0)
        return -1;
    firewall->declarations = (struct buffer){0};
    while (firewall->elements.count)
        if (send_some_elements(firewall, err) < 0)
            return -1;
    return 0;
}

/* An address alone was pinged. The rest are {"concat": [ADDRESS, PROTOCOL, PORT]}. */
static bool read_destination(const struct json *element, struct endpoint *destination)
{
    const struct json *parts = json_get(element, "concat");
    if (!parts) {
        destination->protocol = PROTOCOL_ICMP;
        return element->text && subnet_parse(element->text, &destination->address);
    }
    uint64_t port = 0;
    if (parts->count != 3 || !text_to_uint(parts->last->text, UINT16_MAX, &port))
        return false;
    destination->protocol = text_equal(parts->first->next->text, "6") ? PROTOCOL_TCP : PROTOCOL_UDP;
    destination->port = (unsigned)port;
    return subnet_parse(parts->first->text, &destination->address);
}

int nftables_list_blocked(struct firewall *firewall, endpoint_list *blocked, struct error *err)
{
    static const char *const sets[] = {"blocked_ip", "blocked_ip6", "pinged_ip", "pinged_ip6"};
    struct arena *arena = &firewall->arena;
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++) {
        const char *request = text_format(arena, "list set inet %s %s\n", firewall->table, sets[i]);
        if (run(firewall, request, NFT_CTX_OUTPUT_JSON | NFT_CTX_OUTPUT_NUMERIC_PROTO, err) < 0)
            return -1;
        const char *text = nft_ctx_get_output_buffer(firewall->nft);
        const struct json *answer = json_parse(arena, "nftables", text, strlen(text), err);
        if (!answer)
            return -1;
        JSON_FOREACH (item, json_get(answer, "nftables"))
            JSON_FOREACH (element, json_get(json_get(item, "set"), "elem")) {
                struct endpoint destination = {0};
                if (read_destination(element, &destination))
                    VECTOR_PUSH(arena, blocked, destination);
            }
    }
    return 0;
}

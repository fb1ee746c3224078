/*
 * The job's name server. Only an allowed name is looked up, and by a query of our own, so nothing
 * else that the job wrote leaves the machine. Each address in an answer is noted with its name.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/bytes.h"
#include "base/file.h"
#include "network/dns.h"
#include "network/gateway/gateway.h"

enum {
    LOOKUP_LIMIT = 128,
    ASKER_LIMIT = 8,
    OWN_LOOKUP_LIMIT = 32,
    WAITING_LIMIT = 64,
    QUERY_SIZE_LIMIT = 1024,
    EDNS_SIZE = 1232,         /* what every client with EDNS takes */
    PROXY_PATIENCE_MS = 1000, /* behind a proxy, the host's resolver may never answer */
    TYPE_SVCB = 64,
    TYPE_HTTPS = 65,
};

struct asker {
    struct dns_query query;
    struct flow flow;
    int stream; /* -1 for UDP */
};

struct lookup {
    TAILQ_ENTRY(lookup) link;
    struct question question;
    char name[HOST_NAME_SIZE]; /* as the rules have it: without an engine's search domain */
    bool by_name;
    bool is_own;            /* see resolver_defers */
    int64_t proxy_deadline; /* 0 unless the proxy takes the name */
    struct watch pipe;
    struct asker askers[ASKER_LIMIT];
    size_t asker_count;
};

static bool asks_for_address(const struct dns_query *query)
{
    return query->type == ns_t_a || query->type == ns_t_aaaa;
}

static void reply(struct gateway *gateway, struct asker *asker, struct buffer answer)
{
    size_t room = asker->query.has_edns ? EDNS_SIZE : NS_PACKETSZ;
    dns_fit_answer(&asker->query, &answer, asker->stream < 0 ? room : NS_MAXMSG);
    uint8_t *out = gateway->buffer;
    if (asker->stream < 0) {
        gateway_send(gateway, out, packet_reply(&asker->flow, answer.data, answer.length, out),
                     &asker->flow.source, false);
        return;
    }
    bytes_write16(out, (uint16_t)answer.length);
    memcpy(out + 2, answer.data, answer.length);
    if (fd_write_all(asker->stream, out, answer.length + 2) < 0)
        shutdown(asker->stream, SHUT_RDWR);
    close_fd(&asker->stream);
}

static void reply_with(struct gateway *gateway, struct asker *asker, unsigned code,
                       const subnet_list *addresses)
{
    AUTO_ARENA struct arena arena = {0};
    subnet_list asked = {0};
    for (size_t i = 0; addresses && i < addresses->count; i++)
        if ((addresses->items[i].family == AF_INET) == (asker->query.type == ns_t_a))
            VECTOR_PUSH(&arena, &asked, addresses->items[i]);
    reply(gateway, asker, dns_write_answer(&arena, &asker->query, code, &asked));
}

/*
 * A client may try only the first address, so those that a name cannot open are left out. If that
 * leaves none, all stay, and the record shows the rule that the connection lacks.
 */
static subnet_list choose_addresses(struct arena *arena, struct gateway *gateway,
                                    const struct lookup *lookup, subnet_list found)
{
    subnet_list open = {0};
    VECTOR_FOREACH (address, &found)
        if (!gateway_guards(gateway, address))
            VECTOR_PUSH(arena, &open, *address);
    /* With only one of the two proxies, the other ports need the real address. */
    bool has_both = gateway->is.proxies->plain.name && gateway->is.proxies->tunnel.name;
    if (lookup->proxy_deadline && ((open.count && has_both) || !found.count)) {
        open.count = 0;
        VECTOR_PUSH(arena, &open, names_stand_in(&gateway->names, lookup->name));
        return open;
    }
    for (size_t i = 0; i < found.count; i++)
        names_add(&gateway->names, &found.items[i], lookup->name);
    return lookup->by_name && open.count ? open : found;
}

static size_t count_own_lookups(const struct gateway *gateway)
{
    size_t count = 0;
    const struct lookup *lookup;
    TAILQ_FOREACH(lookup, &gateway->lookups, link)
    {
        count += lookup->is_own;
    }
    return count;
}

static void retake_waiting(struct gateway *gateway)
{
    struct arena arena = gateway->waiting_arena;
    const __auto_type waiting = gateway->waiting;
    gateway->waiting_arena = (struct arena){0};
    memset(&gateway->waiting, 0, sizeof(gateway->waiting));
    VECTOR_FOREACH (packet, &waiting)
        gateway_take(gateway, packet);
    arena_free(&arena);
}

static void finish(struct gateway *gateway, struct lookup *lookup, struct buffer answer)
{
    AUTO_ARENA struct arena arena = {0};
    const uint8_t *bytes = (uint8_t *)answer.data;
    char name[NS_MAXDNAME];
    size_t question = dns_read_question(bytes, answer.length, name);
    unsigned code = question ? dns_code(bytes) : ns_r_servfail;
    subnet_list addresses = {0};
    if (lookup->question.type == ns_t_a || lookup->question.type == ns_t_aaaa)
        addresses = choose_addresses(&arena, gateway, lookup,
                                     dns_read_answer(&arena, bytes, answer.length).addresses);
    for (struct asker *each = lookup->askers; each < lookup->askers + lookup->asker_count; each++) {
        bool is_whole = !question || !dns_is_truncated(bytes);
        if ((asks_for_address(&each->query) && is_whole) || question != each->query.length) {
            reply_with(gateway, each, addresses.count ? ns_r_noerror : code, &addresses);
            continue;
        }
        struct buffer copy = {0};
        buffer_add(&arena, &copy, bytes, answer.length);
        reply(gateway, each, copy);
    }
    watch_stop(gateway, &lookup->pipe);
    TAILQ_REMOVE(&gateway->lookups, lookup, link);
    bool was_own = lookup->is_own;
    free(lookup);
    if (was_own)
        retake_waiting(gateway);
}

/* The pipe holds the longest answer, so all of it is there once the helper has closed its end. */
static void take_answer(struct gateway *gateway, struct watch *pipe, uint32_t events)
{
    (void)events;
    static char bytes[NS_MAXMSG];
    ssize_t length = read(pipe->fd, bytes, sizeof(bytes));
    if (length >= 0)
        finish(gateway, pipe->owner, (struct buffer){bytes, .length = (size_t)length});
}

void resolver_expire(struct gateway *gateway)
{
    for (struct lookup *each = TAILQ_FIRST(&gateway->lookups), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->proxy_deadline && gateway->now >= each->proxy_deadline)
            finish(gateway, each, (struct buffer){0});
    }
}

static bool is_same_question(const struct question *one, const struct question *other)
{
    return text_equal(one->name, other->name) && one->type == other->type &&
           one->on_host == other->on_host && one->over_tcp == other->over_tcp;
}

/* Clients ask for both families at once, which on the host is one lookup. */
static struct lookup *find_or_start(struct gateway *gateway, const struct lookup *wanted)
{
    size_t count = 0;
    struct lookup *lookup;
    TAILQ_FOREACH(lookup, &gateway->lookups, link)
    {
        if (is_same_question(&lookup->question, &wanted->question) &&
            lookup->asker_count < ASKER_LIMIT && !lookup->is_own && !wanted->is_own)
            return lookup;
        count++;
    }
    if (count >= LOOKUP_LIMIT || !(lookup = malloc(sizeof(*lookup))))
        return NULL;
    *lookup = *wanted;
    lookup->pipe = (struct watch){-1, take_answer, lookup};
    if (!watch_start(gateway, &lookup->pipe, gateway_ask(gateway, &wanted->question), 0)) {
        free(lookup);
        return NULL;
    }
    fcntl(lookup->pipe.fd, F_SETFL, O_NONBLOCK);
    TAILQ_INSERT_TAIL(&gateway->lookups, lookup, link);
    return lookup;
}

bool resolver_defers(struct gateway *gateway, const struct packet *packet)
{
    const struct settings *settings = gateway->is.settings;
    const struct flow *flow = &packet->flow;
    bool is_six = settings->engine && flow->destination.family == AF_INET6;
    size_t count = count_own_lookups(gateway);
    VECTOR_FOREACH (rule, &settings->layers.items[0].allow) {
        if (count == OWN_LOOKUP_LIMIT || !rule->name || *rule->name == '*' ||
            !network_rule_covers(rule, flow->protocol, flow->port))
            continue;
        struct lookup wanted = {
            .question = {.type = is_six ? ns_t_aaaa : ns_t_a, .on_host = !settings->engine},
            .is_own = true};
        char key[HOST_NAME_SIZE + 1];
        snprintf(key, sizeof(key), "%d%s", is_six, rule->name);
        snprintf(wanted.name, sizeof(wanted.name), "%s", rule->name);
        memcpy(wanted.question.name, wanted.name, sizeof(wanted.name));
        count += map_add(&gateway->arena, &gateway->looked_up, key) &&
                 verdict_of_lookup(settings, rule->name, &(subnet_list){0}) >= VERDICT_BY_NAME &&
                 !route_proxy_takes_name(gateway, rule->name) && find_or_start(gateway, &wanted);
    }
    if (!count || gateway->waiting.count == WAITING_LIMIT)
        return false;
    struct packet copy = *packet;
    copy.bytes =
        memcpy(arena_alloc(&gateway->waiting_arena, copy.length, 1), packet->bytes, copy.length);
    VECTOR_PUSH(&gateway->waiting_arena, &gateway->waiting, copy);
    return true;
}

/* A container asks for `db` with each of its search domains. Cuts that off `name`. */
static enum verdict judge(struct gateway *gateway, char *name)
{
    const struct settings *settings = gateway->is.settings;
    const struct resolver_file *resolvers = gateway_resolvers(gateway);
    enum verdict verdict = verdict_of_lookup(settings, name, &resolvers->nameservers);
    for (size_t i = 0; settings->engine && i < resolvers->search.count; i++) {
        const char *domain = resolvers->search.items[i];
        if (verdict != VERDICT_BLOCKED || !host_name_is_below(name, domain))
            continue;
        char *dot = name + strlen(name) - strlen(domain) - 1;
        *dot = '\0';
        verdict = verdict_of_lookup(settings, name, &resolvers->nameservers);
        *dot = verdict == VERDICT_BLOCKED ? '.' : '\0';
    }
    return verdict == VERDICT_BLOCKED && settings->audit ? VERDICT_OPEN : verdict;
}

/* A lookup does not tell the port, so the suggested rule has that of HTTPS. */
static void record_refusal(struct gateway *gateway, const char *name, enum verdict verdict)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_rule rule;
    struct error unfit;
    if (network_rule_parse(&arena, name, RULE_ALLOWS, &rule, &unfit) < 0 || !rule.name ||
        host_name_is_below(name, "in-addr.arpa") || host_name_is_below(name, "ip6.arpa"))
        return;
    record_add(&gateway->record, &gateway->record.blocked,
               (struct use){text_format(&arena, "the lookup of %s", name),
                            verdict == VERDICT_DENIED ? NULL : text_format(&arena, "%s:443", name),
                            .count = 1});
}

static void answer_query(struct gateway *gateway, struct asker *asker, const char *name)
{
    static struct lookup wanted;
    memset(&wanted, 0, sizeof(wanted)); /* its question is compared bytewise */
    struct question *question = &wanted.question;
    snprintf(question->name, sizeof(question->name), "%.255s", name);
    memcpy(wanted.name, question->name, sizeof(wanted.name));
    enum verdict verdict = *name ? judge(gateway, wanted.name) : VERDICT_DENIED;
    bool is_address = asks_for_address(&asker->query);
    unsigned type = asker->query.type;
    if (verdict < VERDICT_BY_NAME) {
        record_refusal(gateway, name, verdict);
        reply_with(gateway, asker, ns_r_nxdomain, NULL);
        return;
    }
    /* These records would have the client hide its server name. */
    if (verdict == VERDICT_BY_NAME && (type == TYPE_SVCB || type == TYPE_HTTPS)) {
        reply_with(gateway, asker, ns_r_noerror, NULL);
        return;
    }
    wanted.by_name = verdict == VERDICT_BY_NAME;
    if (is_address && route_proxy_takes_name(gateway, name))
        wanted.proxy_deadline = gateway->now + PROXY_PATIENCE_MS;
    question->on_host = !gateway->is.settings->engine || wanted.proxy_deadline;
    question->type = is_address && question->on_host ? ns_t_a : type;
    question->over_tcp = !question->on_host && asker->stream >= 0;
    struct lookup *lookup = find_or_start(gateway, &wanted);
    if (lookup)
        lookup->askers[lookup->asker_count++] = *asker;
    else
        reply_with(gateway, asker, ns_r_servfail, NULL);
}

bool resolver_is_at(struct gateway *gateway, const struct flow *flow)
{
    if (flow->port != DNS_PORT)
        return false;
    if (subnet_contains(&gateway_addresses[0], &flow->destination))
        return true;
    /* While the host replaces its resolv.conf, a job may ask those, or by default `localhost`. */
    const struct target local = {flow->protocol, flow->destination, .port = DNS_PORT};
    if (address_is_localhost(&flow->destination))
        return verdict_of_target(gateway->is.settings, &local) != VERDICT_OPEN;
    const subnet_list *servers = &gateway_resolvers(gateway)->nameservers;
    VECTOR_FOREACH (server, servers)
        if (subnet_contains(server, &flow->destination))
            return true;
    return false;
}

void resolver_take_datagram(struct gateway *gateway, const struct packet *packet)
{
    struct asker asker = {.flow = packet->flow, .stream = -1};
    char name[NS_MAXDNAME];
    if (dns_read_query(packet->bytes + packet->data, packet->length - packet->data, &asker.query,
                       name))
        answer_query(gateway, &asker, name);
    else
        gateway_refuse(gateway, &packet->flow, NULL, ECONNREFUSED);
}

bool resolver_read_stream(struct gateway *gateway, int stream)
{
    for (int i = 0; i < LOOKUP_LIMIT; i++) {
        uint8_t bytes[2 + QUERY_SIZE_LIMIT];
        ssize_t length = recv(stream, bytes, sizeof(bytes), MSG_PEEK);
        if (length < 2)
            return length == 1 || (length < 0 && errno == EAGAIN);
        size_t size = bytes_read16(bytes);
        if (size > (size_t)length - 2)
            return size <= QUERY_SIZE_LIMIT;
        struct asker asker = {0};
        char name[NS_MAXDNAME];
        if (recv(stream, NULL, 2 + size, MSG_TRUNC) < 0 ||
            !dns_read_query(bytes + 2, size, &asker.query, name) ||
            (asker.stream = fcntl(stream, F_DUPFD, 0)) < 0)
            return false;
        answer_query(gateway, &asker, name);
    }
    return false;
}

/* Each RULE reads as in nft(8): its matches and statements in order, and then its verdict. */
#include "network/nftables.h"

#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>

#include "network/nft.h"

enum {
    PRIORITY_RAW = -300,
    PRIORITY_MANGLE = -150,
    TCP_FLAGS = 13,
    TCP_PORT = 2,
};

/* RFC 7335 has this range for translators. A unique local prefix makes IPv4 the first choice. */
const struct subnet gateway_addresses[FAMILY_COUNT] = {
    {AF_INET, 32, {192, 0, 0, 1}}, {AF_INET6, 128, {0xfd, 0x5a, 0x4d, 0x10, 0xc0, [15] = 1}}};
const struct subnet job_addresses[FAMILY_COUNT] = {
    {AF_INET, 32, {192, 0, 0, 2}}, {AF_INET6, 128, {0xfd, 0x5a, 0x4d, 0x10, 0xc0, [15] = 2}}};

static const struct subnet loopback[] = {{AF_INET, 8, {127}}, {AF_INET6, 128, {[15] = 1}}};
/* Docker's resolver listens on the container's own loopback, and asks from the host. */
static const struct subnet docker_resolver = {AF_INET, 32, {127, 0, 0, 11}};

static void protocol_is(struct nft *nft, uint8_t protocol)
{
    nft_load_meta(nft, NFT_META_L4PROTO);
    nft_compare(nft, NFT_CMP_EQ, &protocol, sizeof(protocol));
}

static void meta_is(struct nft *nft, enum nft_meta_keys key, enum nft_cmp_ops op, uint32_t value)
{
    nft_load_meta(nft, key);
    nft_compare(nft, op, &value, sizeof(value));
}

static uint8_t family_is(struct nft *nft, const struct subnet *address)
{
    uint8_t family = address->family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
    nft_load_meta(nft, NFT_META_NFPROTO);
    nft_compare(nft, NFT_CMP_EQ, &family, sizeof(family));
    return family;
}

/* The prefix is of whole bytes. */
static void destination_in(struct nft *nft, const struct subnet *subnet)
{
    bool four = family_is(nft, subnet) == NFPROTO_IPV4;
    nft_load_payload(nft, NFT_PAYLOAD_NETWORK_HEADER,
                     four ? offsetof(struct iphdr, daddr) : offsetof(struct ip6_hdr, ip6_dst),
                     subnet->length / 8);
    nft_compare(nft, NFT_CMP_EQ, subnet->bytes, subnet->length / 8);
}

/* Without raw sockets, a connection can begin only with a SYN. */
static void syn_is(struct nft *nft, enum nft_cmp_ops op)
{
    protocol_is(nft, IPPROTO_TCP);
    nft_load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS, 1);
    nft_mask_byte(nft, TH_SYN | TH_ACK);
    nft_compare(nft, op, &(uint8_t){TH_SYN}, 1);
}

/* ICMP other than an echo request comes only from the kernel. */
static void icmp_is_kernels(struct nft *nft, uint8_t protocol, uint8_t echo_request)
{
    protocol_is(nft, protocol);
    nft_load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1);
    nft_compare(nft, NFT_CMP_NEQ, &echo_request, 1);
}

/* It matches only while the gateway listens. */
static void to_listener(struct nft *nft, const struct subnet *address, unsigned port)
{
    protocol_is(nft, IPPROTO_TCP);
    nft_tproxy(nft, family_is(nft, address), address->bytes, address->length / 8, (uint16_t)port);
}

static void add_catch(struct nft *nft, unsigned port)
{
    nft_chain(nft, "catch");
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        RULE(nft, to_listener(nft, &gateway_addresses[i], port), nft_log(nft), nft_drop(nft));
    RULE(nft, protocol_is(nft, IPPROTO_TCP), nft_reset(nft));
    RULE(nft, nft_log(nft), nft_drop(nft));
}

/* A port of the loopback is the job's where it has a socket, and otherwise may be the host's. */
static void add_loopback(struct nft *nft)
{
    nft_chain(nft, "loopback");
    RULE(nft, nft_has_socket(nft), nft_accept(nft));
    RULE(nft, protocol_is(nft, IPPROTO_TCP), nft_goto(nft, "catch"));
    RULE(nft, protocol_is(nft, IPPROTO_UDP), nft_goto(nft, "catch"));
}

static void add_prerouting(struct nft *nft, bool engine, unsigned port)
{
    nft_base_chain(nft, "prerouting", "filter", NF_INET_PRE_ROUTING, PRIORITY_MANGLE);
    RULE(nft, syn_is(nft, NFT_CMP_NEQ), nft_accept(nft));
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        RULE(nft, meta_is(nft, NFT_META_MARK, NFT_CMP_EQ, MARK_ADMITTED),
             to_listener(nft, &gateway_addresses[i], port), nft_accept(nft));
    RULE(nft, meta_is(nft, NFT_META_MARK, NFT_CMP_NEQ, engine ? MARK_CAUGHT : 0), nft_accept(nft));
    for (size_t i = 0; i < FAMILY_COUNT && !engine; i++) {
        RULE(nft, destination_in(nft, &loopback[i]), nft_goto(nft, "loopback"));
        RULE(nft, destination_in(nft, &job_addresses[i]), nft_accept(nft));
    }
    RULE(nft, nft_goto(nft, "catch"));
}

/* Once the gateway has passed a connection's first packet, the rest go straight out. */
static void add_engine_output(struct nft *nft)
{
    nft_base_chain(nft, "untracked", "filter", NF_INET_LOCAL_OUT, PRIORITY_RAW);
    RULE(nft, destination_in(nft, &docker_resolver),
         meta_is(nft, NFT_META_MARK, NFT_CMP_NEQ, MARK_PASSED), nft_untrack(nft));

    nft_base_chain(nft, "output", "route", NF_INET_LOCAL_OUT, PRIORITY_MANGLE);
    RULE(nft, meta_is(nft, NFT_META_MARK, NFT_CMP_EQ, MARK_ADMITTED), nft_accept(nft));
    RULE(nft, meta_is(nft, NFT_META_MARK, NFT_CMP_EQ, MARK_PASSED),
         nft_mark_connection(nft, MARK_PASSED), nft_accept(nft));
    RULE(nft, nft_has_routing_header(nft), nft_drop(nft)); /* it hides the real destination */
    RULE(nft, nft_connection_has_mark(nft, MARK_PASSED), nft_accept(nft));
    RULE(nft, destination_in(nft, &docker_resolver), nft_mark(nft, MARK_CAUGHT), nft_accept(nft));
    RULE(nft, meta_is(nft, NFT_META_OIF, NFT_CMP_EQ, LOOPBACK_INDEX), nft_accept(nft));
    RULE(nft, icmp_is_kernels(nft, IPPROTO_ICMP, ICMP_ECHO), nft_accept(nft));
    RULE(nft, icmp_is_kernels(nft, IPPROTO_ICMPV6, ICMP6_ECHO_REQUEST), nft_accept(nft));
    RULE(nft, nft_mark(nft, MARK_CAUGHT));

    /* A socket that is bound to an interface does not take our route. It can still be passed. */
    nft_base_chain(nft, "postrouting", "filter", NF_INET_POST_ROUTING, 0);
    RULE(nft, meta_is(nft, NFT_META_MARK, NFT_CMP_EQ, MARK_CAUGHT),
         meta_is(nft, NFT_META_OIF, NFT_CMP_NEQ, LOOPBACK_INDEX), nft_log(nft), nft_drop(nft));
}

static void port_in(struct nft *nft, unsigned first, unsigned last)
{
    nft_load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_PORT, sizeof(uint16_t));
    nft_compare(nft, NFT_CMP_GTE, &(uint16_t){htons((uint16_t)first)}, sizeof(uint16_t));
    nft_compare(nft, NFT_CMP_LTE, &(uint16_t){htons((uint16_t)last)}, sizeof(uint16_t));
}

static void add_engine_input(struct nft *nft, const struct port_set *bindable)
{
    nft_chain(nft, "incoming");
    for (unsigned first = 1, last; first < PORT_COUNT; first = last + 1) {
        for (last = first; last < PORT_COUNT && port_set_has(bindable, last);)
            last++;
        if (last > first)
            RULE(nft, port_in(nft, first, last - 1), nft_mark_connection(nft, MARK_PASSED),
                 nft_accept(nft));
    }
    /* The mark lets the reset out, and the kernel then forgets the connection. */
    RULE(nft, protocol_is(nft, IPPROTO_TCP), nft_mark_connection(nft, MARK_PASSED), nft_reset(nft));
    nft_base_chain(nft, "input", "filter", NF_INET_LOCAL_IN, 0);
    RULE(nft, syn_is(nft, NFT_CMP_EQ), meta_is(nft, NFT_META_IIF, NFT_CMP_NEQ, LOOPBACK_INDEX),
         nft_goto(nft, "incoming"));
}

int nftables_load(struct netlink *netfilter, const struct settings *settings, unsigned port)
{
    /* A job has no way out, so its table may go with the gateway. An engine's must stay. */
    struct nft nft = nft_begin(netfilter, !settings->engine);
    add_catch(&nft, port);
    if (settings->engine) {
        add_engine_output(&nft);
        add_engine_input(&nft, &settings->bindable);
    } else {
        add_loopback(&nft);
    }
    add_prerouting(&nft, settings->engine, port);
    return nft_commit(&nft);
}

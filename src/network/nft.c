#include "network/nft.h"

#include <linux/netfilter/nfnetlink.h>

#define TABLE "sandlock"

/* An attribute that is a number. A list of them ends in {0}. */
struct number {
    uint16_t type;
    uint32_t value;
};
#define NUMBERS(...) ((const struct number[]){__VA_ARGS__, {0}})

struct expression {
    struct nlmsghdr *message;
    struct nlattr *element, *data;
};

static void end_expression(const struct expression *expression)
{
    mnl_attr_nest_end(expression->message, expression->data);
    mnl_attr_nest_end(expression->message, expression->element);
}
#define AUTO_END __attribute__((cleanup(end_expression)))

static struct expression begin_expression(struct nft *nft, const char *name,
                                          const struct number *numbers)
{
    struct expression expression = {.message = nft->netlink->message};
    expression.element = mnl_attr_nest_start(expression.message, NFTA_LIST_ELEM);
    mnl_attr_put_strz(expression.message, NFTA_EXPR_NAME, name);
    expression.data = mnl_attr_nest_start(expression.message, NFTA_EXPR_DATA);
    for (; numbers->type; numbers++)
        mnl_attr_put_u32(expression.message, numbers->type, htonl(numbers->value));
    return expression;
}

static void add_expression(struct nft *nft, const char *name, const struct number *numbers)
{
    struct expression expression = begin_expression(nft, name, numbers);
    end_expression(&expression);
}

static void put_value(struct nlmsghdr *message, uint16_t type, const void *value, size_t size)
{
    struct nlattr *nest = mnl_attr_nest_start(message, type);
    mnl_attr_put(message, NFTA_DATA_VALUE, size, value);
    mnl_attr_nest_end(message, nest);
}

/* Each kind of message has the table's name as its first attribute. */
static struct nlmsghdr *add_message(struct nft *nft, enum nf_tables_msg_types type, uint16_t flags)
{
    netfilter_add(nft->netlink, NFNL_SUBSYS_NFTABLES << 8 | type, flags, NFPROTO_INET, 0);
    mnl_attr_put_strz(nft->netlink->message, NFTA_TABLE_NAME, TABLE);
    return nft->netlink->message;
}

static void add_bound(struct nft *nft, uint16_t type)
{
    netfilter_add(nft->netlink, type, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES);
}

struct nft nft_begin(struct netlink *netlink, bool owned)
{
    struct nft nft = {.netlink = netlink};
    add_bound(&nft, NFNL_MSG_BATCH_BEGIN);
    if (!owned) {
        add_message(&nft, NFT_MSG_NEWTABLE, NLM_F_CREATE);
        add_message(&nft, NFT_MSG_DELTABLE, 0);
    }
    mnl_attr_put_u32(add_message(&nft, NFT_MSG_NEWTABLE, NLM_F_CREATE), NFTA_TABLE_FLAGS,
                     htonl(owned ? NFT_TABLE_F_OWNER : 0));
    return nft;
}

static void send_batch(struct nft *nft)
{
    add_bound(nft, NFNL_MSG_BATCH_END);
    if (netlink_send(nft->netlink) < 0 && !nft->failure)
        nft->failure = errno;
}

int nft_commit(struct nft *nft)
{
    send_batch(nft);
    errno = nft->failure;
    return nft->failure ? -1 : 0;
}

void nft_chain(struct nft *nft, const char *name)
{
    nft->chain = name;
    mnl_attr_put_strz(add_message(nft, NFT_MSG_NEWCHAIN, NLM_F_CREATE), NFTA_CHAIN_NAME, name);
}

void nft_base_chain(struct nft *nft, const char *name, const char *type, enum nf_inet_hooks hook,
                    int priority)
{
    nft_chain(nft, name);
    struct nlmsghdr *message = nft->netlink->message;
    mnl_attr_put_strz(message, NFTA_CHAIN_TYPE, type);
    struct nlattr *nest = mnl_attr_nest_start(message, NFTA_CHAIN_HOOK);
    mnl_attr_put_u32(message, NFTA_HOOK_HOOKNUM, htonl(hook));
    mnl_attr_put_u32(message, NFTA_HOOK_PRIORITY, htonl((uint32_t)priority));
    mnl_attr_nest_end(message, nest);
}

void nft_rule_begin(struct nft *nft)
{
    if (netlink_size(nft->netlink) > NETLINK_BATCH_SIZE) {
        send_batch(nft);
        add_bound(nft, NFNL_MSG_BATCH_BEGIN);
    }
    struct nlmsghdr *message = add_message(nft, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
    mnl_attr_put_strz(message, NFTA_RULE_CHAIN, nft->chain);
    nft->expressions = mnl_attr_nest_start(message, NFTA_RULE_EXPRESSIONS);
}

void nft_rule_end(struct nft *nft)
{
    mnl_attr_nest_end(nft->netlink->message, nft->expressions);
}

void nft_load_meta(struct nft *nft, enum nft_meta_keys key)
{
    add_expression(nft, "meta", NUMBERS({NFTA_META_KEY, key}, {NFTA_META_DREG, NFT_REG_1}));
}

void nft_load_payload(struct nft *nft, enum nft_payload_bases base, uint32_t offset, uint32_t size)
{
    add_expression(nft, "payload",
                   NUMBERS({NFTA_PAYLOAD_BASE, base}, {NFTA_PAYLOAD_OFFSET, offset},
                           {NFTA_PAYLOAD_LEN, size}, {NFTA_PAYLOAD_DREG, NFT_REG_1}));
}

static void load_value(struct nft *nft, enum nft_registers into, const void *value, size_t size)
{
    AUTO_END struct expression load =
        begin_expression(nft, "immediate", NUMBERS({NFTA_IMMEDIATE_DREG, into}));
    put_value(load.message, NFTA_IMMEDIATE_DATA, value, size);
}

void nft_mask_byte(struct nft *nft, uint8_t mask)
{
    AUTO_END struct expression bitwise =
        begin_expression(nft, "bitwise",
                         NUMBERS({NFTA_BITWISE_SREG, NFT_REG_1}, {NFTA_BITWISE_DREG, NFT_REG_1},
                                 {NFTA_BITWISE_LEN, 1}));
    put_value(bitwise.message, NFTA_BITWISE_MASK, &mask, 1);
    put_value(bitwise.message, NFTA_BITWISE_XOR, &(uint8_t){0}, 1);
}

void nft_compare(struct nft *nft, enum nft_cmp_ops op, const void *value, size_t size)
{
    AUTO_END struct expression comparison =
        begin_expression(nft, "cmp", NUMBERS({NFTA_CMP_SREG, NFT_REG_1}, {NFTA_CMP_OP, op}));
    put_value(comparison.message, NFTA_CMP_DATA, value, size);
}

/* Loading anything of the socket ends the rule where there is none. */
void nft_has_socket(struct nft *nft)
{
    add_expression(
        nft, "socket",
        NUMBERS({NFTA_SOCKET_KEY, NFT_SOCKET_TRANSPARENT}, {NFTA_SOCKET_DREG, NFT_REG_1}));
    nft_compare(nft, NFT_CMP_EQ, &(uint8_t){false}, 1); /* it is not one of the gateway's */
}

/* Likewise for a byte of that header. */
void nft_has_routing_header(struct nft *nft)
{
    nft_load_meta(nft, NFT_META_NFPROTO);
    nft_compare(nft, NFT_CMP_EQ, &(uint8_t){NFPROTO_IPV6}, 1);
    AUTO_END struct expression header = begin_expression(
        nft, "exthdr",
        NUMBERS({NFTA_EXTHDR_DREG, NFT_REG_1}, {NFTA_EXTHDR_OFFSET, 0}, {NFTA_EXTHDR_LEN, 1}));
    mnl_attr_put_u8(header.message, NFTA_EXTHDR_TYPE, IPPROTO_ROUTING);
}

void nft_connection_has_mark(struct nft *nft, uint32_t mark)
{
    add_expression(nft, "ct", NUMBERS({NFTA_CT_KEY, NFT_CT_MARK}, {NFTA_CT_DREG, NFT_REG_1}));
    nft_compare(nft, NFT_CMP_EQ, &mark, sizeof(mark));
}

void nft_mark(struct nft *nft, uint32_t mark)
{
    load_value(nft, NFT_REG_1, &mark, sizeof(mark));
    add_expression(nft, "meta",
                   NUMBERS({NFTA_META_KEY, NFT_META_MARK}, {NFTA_META_SREG, NFT_REG_1}));
}

void nft_mark_connection(struct nft *nft, uint32_t mark)
{
    load_value(nft, NFT_REG_1, &mark, sizeof(mark));
    add_expression(nft, "ct", NUMBERS({NFTA_CT_KEY, NFT_CT_MARK}, {NFTA_CT_SREG, NFT_REG_1}));
}

void nft_untrack(struct nft *nft)
{
    add_expression(nft, "notrack", &(struct number){0});
}

void nft_tproxy(struct nft *nft, uint8_t family, const void *address, size_t size, uint16_t port)
{
    load_value(nft, NFT_REG_1, address, size);
    load_value(nft, NFT_REG_2, &(uint16_t){htons(port)}, sizeof(port));
    add_expression(nft, "tproxy",
                   NUMBERS({NFTA_TPROXY_FAMILY, family}, {NFTA_TPROXY_REG_ADDR, NFT_REG_1},
                           {NFTA_TPROXY_REG_PORT, NFT_REG_2}));
}

void nft_log(struct nft *nft)
{
    AUTO_END struct expression log = begin_expression(nft, "log", &(struct number){0});
    mnl_attr_put_u16(log.message, NFTA_LOG_GROUP, htons(nft->netlink->log_group));
}

static void add_verdict(struct nft *nft, int code, const char *chain)
{
    AUTO_END struct expression verdict =
        begin_expression(nft, "immediate", NUMBERS({NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT}));
    struct nlattr *data = mnl_attr_nest_start(verdict.message, NFTA_IMMEDIATE_DATA);
    struct nlattr *inner = mnl_attr_nest_start(verdict.message, NFTA_DATA_VERDICT);
    mnl_attr_put_u32(verdict.message, NFTA_VERDICT_CODE, htonl((uint32_t)code));
    if (chain)
        mnl_attr_put_strz(verdict.message, NFTA_VERDICT_CHAIN, chain);
    mnl_attr_nest_end(verdict.message, inner);
    mnl_attr_nest_end(verdict.message, data);
}

void nft_accept(struct nft *nft)
{
    add_verdict(nft, NF_ACCEPT, NULL);
}

void nft_drop(struct nft *nft)
{
    add_verdict(nft, NF_DROP, NULL);
}

void nft_goto(struct nft *nft, const char *chain)
{
    add_verdict(nft, NFT_GOTO, chain);
}

void nft_reset(struct nft *nft)
{
    add_expression(nft, "reject", NUMBERS({NFTA_REJECT_TYPE, NFT_REJECT_TCP_RST}));
}

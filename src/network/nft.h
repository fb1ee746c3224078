/*
 * Writes our one nftables table in the kernel's own form. libnftables would take longer to load and
 * to parse than all the rest of a job's start.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
/* These two follow the C library's. */
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "network/netlink.h"

struct nft {
    struct netlink *netlink;
    const char *chain; /* that rules are added to */
    struct nlattr *expressions;
    int failure;
};

/* Replaces the table. An owned one is removed when the socket is closed. */
struct nft nft_begin(struct netlink *netlink, bool owned);
/* Returns -1 with errno set. */
MUST_USE int nft_commit(struct nft *nft);

void nft_chain(struct nft *nft, const char *name);
void nft_base_chain(struct nft *nft, const char *name, const char *type, enum nf_inet_hooks hook,
                    int priority);

#define RULE(nft, ...) (nft_rule_begin(nft), __VA_ARGS__, nft_rule_end(nft))
void nft_rule_begin(struct nft *nft);
void nft_rule_end(struct nft *nft);

/* These work on one register. */
void nft_load_meta(struct nft *nft, enum nft_meta_keys key);
void nft_load_payload(struct nft *nft, enum nft_payload_bases base, uint32_t offset, uint32_t size);
void nft_mask_byte(struct nft *nft, uint8_t mask);
void nft_compare(struct nft *nft, enum nft_cmp_ops op, const void *value, size_t size);

void nft_has_socket(struct nft *nft);
void nft_has_routing_header(struct nft *nft);
void nft_connection_has_mark(struct nft *nft, uint32_t mark);

void nft_mark(struct nft *nft, uint32_t mark);
void nft_mark_connection(struct nft *nft, uint32_t mark);
void nft_untrack(struct nft *nft);
void nft_tproxy(struct nft *nft, uint8_t family, const void *address, size_t size, uint16_t port);
void nft_log(struct nft *nft);

void nft_accept(struct nft *nft);
void nft_drop(struct nft *nft);
void nft_reset(struct nft *nft);
void nft_goto(struct nft *nft, const char *chain);

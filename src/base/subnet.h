/* IP addresses, ranges of them, and sets of ports. */
#pragma once

#include <netinet/in.h>

#include "base/text.h"

/* An IPv4 address is never held in its IPv6 spelling, ::ffff:a.b.c.d. */
struct subnet {
    int family;        /* AF_UNSPEC for every address of both */
    unsigned length;   /* of the prefix, in bits */
    uint8_t bytes[16]; /* zero after the prefix */
};
typedef VECTOR(struct subnet) subnet_list;

/* 127.0.0.1, then ::1. */
enum {
    FAMILY_COUNT = 2
};
extern const struct subnet localhost[FAMILY_COUNT];

/* "ADDRESS" or "ADDRESS/LENGTH", in the strict forms of inet_pton(3). */
MUST_USE bool subnet_parse(const char *text, struct subnet *subnet);
/* For text that is known to be right. */
struct subnet subnet_of_text(const char *text);
/* `address` is of AF_INET or AF_INET6. */
struct subnet subnet_of_socket(const struct sockaddr *address);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};
/* Its first address. Linux takes the size of the union for either family. */
union socket_address subnet_to_socket(const struct subnet *subnet, unsigned port);

/* Its first address. */
char *subnet_address(struct arena *arena, const struct subnet *subnet);

bool subnet_is_single(const struct subnet *subnet);
bool subnet_contains(const struct subnet *outer, const struct subnet *inner);
/* Whether it lies within 127.0.0.0/8, or is ::1. */
bool subnet_is_loopback(const struct subnet *subnet);

enum {
    PORT_COUNT = 65536,
    DNS_PORT = 53,
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

/* Starts as {0}. */
struct port_set {
    uint8_t bits[PORT_COUNT / 8];
};

static inline bool port_set_has(const struct port_set *set, unsigned port)
{
    return set->bits[port / 8] & 1U << port % 8;
}

/* Adds or removes the ports from `first` to `last`. */
void port_set_mark(struct port_set *set, unsigned first, unsigned last, bool present);
bool port_set_is_empty(const struct port_set *set);

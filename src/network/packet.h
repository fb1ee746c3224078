/* The IP packets that the gateway reads and writes: SYNs, datagrams, pings and their refusals. */
#pragma once

#include "profile/network_rule.h"

enum {
    PACKET_SIZE_LIMIT = 65535 + 40,
    PACKET_HEADERS_SIZE = 40 + 8, /* the most that comes before a datagram's data */
};

/* As the job sees it. It has no padding, so it can be compared bytewise. */
struct flow {
    struct subnet source, destination;
    uint16_t source_port, port; /* for a ping, its identifier and 0 */
    enum protocol protocol;
};

int flow_compare(const void *a, const void *b);

struct packet {
    struct flow flow;
    uint8_t *bytes;
    size_t length;
    size_t transport; /* the offset of the header of TCP, UDP or ICMP */
    size_t data;      /* of a datagram's data, or of a ping's whole message */
};

/* False unless it is a whole SYN, datagram or echo request. Any bytes may be given. */
MUST_USE bool packet_parse(uint8_t *bytes, size_t length, struct packet *packet);

/* Fills in the checksum, which the kernel leaves out on the loopback. */
void packet_seal(const struct packet *packet);

/* These write an answer to the job into `out`, and return its length. */

enum refusal {
    REFUSE_PORT, /* ECONNREFUSED */
    REFUSE_HOST, /* EHOSTUNREACH */
    REFUSE_NETWORK,
};
enum {
    REFUSAL_SIZE = 128
};
/* `sequence` is the four bytes of a SYN's; else it is not read. */
size_t packet_refuse(const struct flow *flow, const uint8_t *sequence, enum refusal refusal,
                     uint8_t out[REFUSAL_SIZE]);
/* A datagram or an echo reply, of which `out` has room for PACKET_SIZE_LIMIT. 0 if too long. */
size_t packet_reply(const struct flow *flow, const void *data, size_t length, uint8_t *out);

#include "network/packet.h"

#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>

#include "base/bytes.h"

enum {
    IP4_SIZE = 20,
    IP6_SIZE = 40,
    TCP_SIZE = 20,
    SHORT_SIZE = 8, /* of the header of UDP and of ICMP */
    TCP_FLAGS = 13,
    HOP_LIMIT = 64,
};

int flow_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct flow));
}

static bool is_six(const struct flow *flow)
{
    return flow->destination.family == AF_INET6;
}

static uint8_t number_of(enum protocol protocol, bool six)
{
    if (protocol == PROTOCOL_ICMP)
        return six ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
    return protocol == PROTOCOL_TCP ? IPPROTO_TCP : IPPROTO_UDP;
}

/* Returns the protocol's number, or 0. A packet with IPv4's options is never a plain one. */
static uint8_t parse_ip(struct packet *packet)
{
    const uint8_t *bytes = packet->bytes;
    bool six = packet->length >= IP6_SIZE && bytes[0] >> 4 == 6;
    if (!six && (packet->length < IP4_SIZE || bytes[0] != 0x45 ||
                 bytes_read16(bytes + 6) & (IP_MF | IP_OFFMASK)))
        return 0;
    size_t size = six ? 16 : 4,
           stated = six ? IP6_SIZE + bytes_read16(bytes + 4) : bytes_read16(bytes + 2);
    struct flow *flow = &packet->flow;
    flow->source = flow->destination = (struct subnet){six ? AF_INET6 : AF_INET, size * 8, {0}};
    packet->transport = six ? IP6_SIZE : IP4_SIZE;
    memcpy(flow->source.bytes, bytes + packet->transport - 2 * size, size);
    memcpy(flow->destination.bytes, bytes + packet->transport - size, size);
    /* The gateway's own socket would take such an address for one of IPv4. */
    static const struct subnet mapped = {AF_INET6, 96, {[10] = 0xff, 0xff}};
    if (stated != packet->length || subnet_contains(&mapped, &flow->destination))
        return 0;
    return six ? bytes[6] : bytes[9];
}

bool packet_parse(uint8_t *bytes, size_t length, struct packet *packet)
{
    *packet = (struct packet){.length = length};
    packet->bytes = bytes;
    struct flow *flow = &packet->flow;
    uint8_t number = parse_ip(packet);
    const uint8_t *header = bytes + packet->transport;
    if (!number || length - packet->transport < (number == IPPROTO_TCP ? TCP_SIZE : SHORT_SIZE))
        return false;
    if (number == number_of(PROTOCOL_ICMP, is_six(flow))) {
        flow->protocol = PROTOCOL_ICMP;
        flow->source_port = bytes_read16(header + 4);
        packet->data = packet->transport;
        return header[0] == (is_six(flow) ? ICMP6_ECHO_REQUEST : ICMP_ECHO);
    }
    flow->protocol = number == IPPROTO_TCP ? PROTOCOL_TCP : PROTOCOL_UDP;
    flow->source_port = bytes_read16(header);
    flow->port = bytes_read16(header + 2);
    packet->data = packet->transport + SHORT_SIZE;
    return number == IPPROTO_UDP ||
           (number == IPPROTO_TCP && (header[TCP_FLAGS] & (TH_SYN | TH_ACK)) == TH_SYN);
}

static uint32_t add_words(uint32_t sum, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i + 1 < length; i += 2)
        sum += bytes_read16(bytes + i);
    return sum + (length % 2 ? (uint32_t)bytes[length - 1] << 8 : 0);
}

/* RFC 1071's sum, over the addresses too but for IPv4's ICMP. The kernel sums an IPv4 header. */
static size_t seal(uint8_t *bytes, size_t length, enum protocol protocol, bool six)
{
    size_t start = six ? IP6_SIZE : IP4_SIZE, addresses = six ? 32 : 8;
    uint8_t *field = bytes + start +
                     (protocol == PROTOCOL_TCP   ? 16
                      : protocol == PROTOCOL_UDP ? 6
                                                 : 2);
    bytes_write16(field, 0);
    uint32_t sum = add_words(0, bytes + start, length - start);
    if (six || protocol != PROTOCOL_ICMP)
        sum = add_words(sum + number_of(protocol, six) + (uint32_t)(length - start),
                        bytes + start - addresses, addresses);
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    bytes_write16(field, (uint16_t)~sum ?: 0xffff);
    return length;
}

void packet_seal(const struct packet *packet)
{
    seal(packet->bytes, packet->length, packet->flow.protocol, is_six(&packet->flow));
}

/* Returns where the `size` bytes go that follow the header. */
static uint8_t *write_ip(uint8_t *out, const struct subnet *from, const struct subnet *to,
                         enum protocol protocol, size_t size)
{
    bool six = to->family == AF_INET6;
    size_t length = six ? IP6_SIZE : IP4_SIZE, address = to->length / 8;
    memset(out, 0, length);
    out[0] = six ? 0x60 : 0x45;
    bytes_write16(out + (six ? 4 : 2), (uint16_t)(six ? size : length + size));
    out[six ? 6 : 9] = number_of(protocol, six);
    out[six ? 7 : 8] = HOP_LIMIT;
    memcpy(out + length - 2 * address, from->bytes, address);
    memcpy(out + length - address, to->bytes, address);
    return out + length;
}

static size_t write_reset(const struct flow *flow, const uint8_t *sequence, uint8_t *out)
{
    uint8_t *tcp = write_ip(out, &flow->destination, &flow->source, PROTOCOL_TCP, TCP_SIZE);
    uint32_t next = ((uint32_t)bytes_read16(sequence) << 16 | bytes_read16(sequence + 2)) + 1;
    bytes_write16(tcp, flow->port);
    bytes_write16(tcp + 2, flow->source_port);
    bytes_write16(tcp + 8, (uint16_t)(next >> 16));
    bytes_write16(tcp + 10, (uint16_t)next);
    tcp[TCP_FLAGS - 1] = TCP_SIZE / 4 << 4;
    tcp[TCP_FLAGS] = TH_RST | TH_ACK;
    return seal(out, (size_t)(tcp - out) + TCP_SIZE, PROTOCOL_TCP, is_six(flow));
}

/* ICMP's error quotes the start of the job's packet, by which the kernel finds its socket. */
size_t packet_refuse(const struct flow *flow, const uint8_t *sequence, enum refusal refusal,
                     uint8_t out[REFUSAL_SIZE])
{
    static const uint8_t codes[][2] = {
        [REFUSE_PORT] = {ICMP_PORT_UNREACH, ICMP6_DST_UNREACH_NOPORT},
        [REFUSE_HOST] = {ICMP_HOST_UNREACH, ICMP6_DST_UNREACH_ADDR},
        [REFUSE_NETWORK] = {ICMP_NET_UNREACH, ICMP6_DST_UNREACH_NOROUTE},
    };
    memset(out, 0, REFUSAL_SIZE);
    if (flow->protocol == PROTOCOL_TCP && refusal == REFUSE_PORT)
        return write_reset(flow, sequence, out);
    bool six = is_six(flow);
    size_t size = SHORT_SIZE + (six ? IP6_SIZE : IP4_SIZE) + SHORT_SIZE;
    uint8_t *icmp = write_ip(out, &flow->destination, &flow->source, PROTOCOL_ICMP, size);
    icmp[0] = six ? ICMP6_DST_UNREACH : ICMP_DEST_UNREACH;
    icmp[1] = codes[refusal][six];
    uint8_t *quoted =
        write_ip(icmp + SHORT_SIZE, &flow->source, &flow->destination, flow->protocol, TCP_SIZE);
    bytes_write16(quoted + (flow->protocol == PROTOCOL_ICMP ? 4 : 0), flow->source_port);
    bytes_write16(quoted + 2, flow->port);
    if (flow->protocol == PROTOCOL_ICMP)
        quoted[0] = six ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
    else if (flow->protocol == PROTOCOL_TCP)
        memcpy(quoted + 4, sequence, 4);
    return seal(out, (size_t)(icmp - out) + size, PROTOCOL_ICMP, six);
}

size_t packet_reply(const struct flow *flow, const void *data, size_t length, uint8_t *out)
{
    size_t header = flow->protocol == PROTOCOL_UDP ? SHORT_SIZE : 0, size = header + length;
    if (size < SHORT_SIZE || size > UINT16_MAX - IP6_SIZE)
        return 0;
    uint8_t *message = write_ip(out, &flow->destination, &flow->source, flow->protocol, size);
    memcpy(message + header, data, length);
    if (header) {
        bytes_write16(message, flow->port);
        bytes_write16(message + 2, flow->source_port);
    }
    bytes_write16(message + 4, header ? (uint16_t)size : flow->source_port);
    return seal(out, (size_t)(message - out) + size, flow->protocol, is_six(flow));
}

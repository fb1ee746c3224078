/* The buffers of sockets, by sock_diag(7), which also lists those that no process has open. */
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "confine/usage/tally.h"

enum {
    BYTES_PER_SOCKET = 2048,
    BYTES_PER_PACKET = 1024, /* which may carry a single byte */
    USUAL_BUFFER = 208 * 1024,
    BATCH_SIZE = 32 * 1024, /* the most that the kernel sends at once */
};

static const struct kind {
    const char *rows[2]; /* of /proc/net/protocols */
    uint8_t family, protocol;
} kinds[] = {
    {{"\nUNIX ", "\nUNIX-STREAM "}, AF_UNIX, 0}, {{"\nTCP "}, AF_INET, IPPROTO_TCP},
    {{"\nTCPv6 "}, AF_INET6, IPPROTO_TCP},       {{"\nUDP "}, AF_INET, IPPROTO_UDP},
    {{"\nUDPv6 "}, AF_INET6, IPPROTO_UDP},
};
static const struct kind *const unix_sockets = &kinds[0];

struct listing {
    struct tally *tally;
    uint64_t bytes;
    uint64_t unix_sockets; /* that `bytes` accounts for */
};

uint64_t socket_bytes(const uint32_t *meminfo)
{
    return (uint64_t)BYTES_PER_SOCKET + meminfo[SK_MEMINFO_RMEM_ALLOC] +
           MAX(meminfo[SK_MEMINFO_WMEM_ALLOC], meminfo[SK_MEMINFO_WMEM_QUEUED]) +
           meminfo[SK_MEMINFO_FWD_ALLOC] + meminfo[SK_MEMINFO_OPTMEM] + meminfo[SK_MEMINFO_BACKLOG];
}

static uint64_t count_sockets(const char *protocols, const struct kind *kind)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(kind->rows) && kind->rows[i]; i++) {
        const char *row = strstr(protocols, kind->rows[i]);
        unsigned count = 0;
        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
        if (row && sscanf(row, "%*s %*u %u", &count) == 1)
            sum += count;
    }
    return sum;
}

/* The attributes follow a `header` of that many bytes. NULL if there is none of this type. */
static const uint32_t *find_attribute(const struct nlmsghdr *message, size_t header, unsigned type)
{
    const char *at = (const char *)message + NLMSG_SPACE(header);
    const char *end = (const char *)message + message->nlmsg_len;
    while (at < end) {
        const struct rtattr *attribute = (const void *)at;
        if (attribute->rta_type == type)
            return (const void *)(attribute + 1);
        at += RTA_ALIGN(attribute->rta_len);
    }
    return NULL;
}

static void add_socket(struct listing *listing, uint64_t inode, uint64_t bytes)
{
    listing->bytes += bytes;
    VECTOR_PUSH(listing->tally->arena, &listing->tally->sockets, (struct object){inode, bytes});
}

static void take_inet(struct listing *listing, const struct nlmsghdr *message)
{
    const struct inet_diag_msg *socket = NLMSG_DATA(message);
    const uint32_t *meminfo = find_attribute(message, sizeof(*socket), INET_DIAG_SKMEMINFO);
    if (meminfo)
        add_socket(listing, socket->idiag_inode, socket_bytes(meminfo));
}

/* Data is charged to the socket that sent it, which is not listed once it is closed. */
static void take_unix(struct listing *listing, const struct nlmsghdr *message)
{
    struct tally *tally = listing->tally;
    const struct unix_diag_msg *socket = NLMSG_DATA(message);
    const uint32_t *meminfo = find_attribute(message, sizeof(*socket), UNIX_DIAG_MEMINFO);
    const uint32_t *peer = find_attribute(message, sizeof(*socket), UNIX_DIAG_PEER);
    const uint32_t *unread = find_attribute(message, sizeof(*socket), UNIX_DIAG_RQLEN);
    if (!meminfo || !unread || !socket->udiag_ino)
        return;
    uint32_t *largest = &tally->meter->largest_buffer;
    *largest = MAX(*largest, MAX(meminfo[SK_MEMINFO_SNDBUF], USUAL_BUFFER));

    bool is_stream = socket->udiag_type == SOCK_STREAM;
    uint64_t bytes = socket_bytes(meminfo);
    listing->unix_sockets++;
    if (is_stream && peer && !*peer) {
        bytes +=
            BYTES_PER_SOCKET + MAX(*unread, MIN((uint64_t)*unread * BYTES_PER_PACKET, *largest));
        listing->unix_sockets++;
    }
    add_socket(listing, socket->udiag_ino, bytes);
    if (*unread || !is_stream)
        VECTOR_PUSH(tally->arena, &tally->carriers, (struct object){.inode = socket->udiag_ino});
}

static int ask(int diag, const struct kind *kind)
{
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_req_v2 inet;
            struct unix_diag_req local;
        };
    } request = {
        .header = {sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        .inet = {kind->family, kind->protocol, .idiag_ext = 1 << (INET_DIAG_SKMEMINFO - 1),
                 .idiag_states = ~(1U << TCP_TIME_WAIT)},
    };
    if (kind == unix_sockets)
        request.local = (struct unix_diag_req){.sdiag_family = AF_UNIX,
                                               .udiag_states = ~0U,
                                               .udiag_show = UDIAG_SHOW_MEMINFO | UDIAG_SHOW_PEER |
                                                             UDIAG_SHOW_RQLEN};
    return send(diag, &request, sizeof(request), 0) < 0 ? -1 : 0;
}

/* A kernel that was built without this kind's module lists none. */
static void list_kind(struct listing *listing, const struct kind *kind)
{
    AUTO_CLOSE int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (diag < 0 || ask(diag, kind) < 0)
        return;
    struct nlmsghdr batch[BATCH_SIZE / sizeof(struct nlmsghdr)];
    for (ssize_t size; (size = recv(diag, batch, sizeof(batch), 0)) > 0;)
        for (ssize_t at = 0; at < size;) {
            const struct nlmsghdr *message = (const void *)((const char *)batch + at);
            if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return;
            (kind == unix_sockets ? take_unix : take_inet)(listing, message);
            at += NLMSG_ALIGN(message->nlmsg_len);
        }
}

/* A closed Unix socket lives on while its data is unread, and shows only in the kernel's count. */
static int add_unlisted(struct listing *listing, uint64_t before)
{
    struct tally *tally = listing->tally;
    if (before <= listing->unix_sockets)
        return 0;
    const char *protocols = read_proc(tally->arena, "/proc/net", "protocols", tally->err);
    if (!protocols)
        return -1;
    uint64_t throughout = MIN(before, count_sockets(protocols, unix_sockets));
    listing->bytes += (throughout - MIN(throughout, listing->unix_sockets)) *
                      MAX(tally->meter->largest_buffer, USUAL_BUFFER);
    return 0;
}

int tally_sockets(struct tally *tally)
{
    struct listing listing = {.tally = tally};
    const char *protocols = read_proc(tally->arena, "/proc/net", "protocols", tally->err);
    if (!protocols)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (count_sockets(protocols, &kinds[i]))
            list_kind(&listing, &kinds[i]);
    objects_settle(&tally->sockets);
    objects_settle(&tally->carriers);
    if (!tally->meter->owns_network)
        return 0;
    if (add_unlisted(&listing, count_sockets(protocols, unix_sockets)) < 0)
        return -1;
    tally->other += listing.bytes;
    return 0;
}

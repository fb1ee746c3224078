#include "network/netlink.h"

#include <arpa/inet.h>
#include <linux/netfilter/nfnetlink.h>

struct netlink netlink_new(struct arena *arena, int socket)
{
    return (struct netlink){socket, .buffer = arena_alloc(arena, 2, NETLINK_BATCH_SIZE)};
}

size_t netlink_size(const struct netlink *netlink)
{
    const struct nlmsghdr *last = netlink->message;
    return last ? (size_t)((char *)mnl_nlmsg_get_payload_tail(last) - netlink->buffer) : 0;
}

void *netlink_add(struct netlink *netlink, uint16_t type, uint16_t flags, size_t size)
{
    netlink->message = mnl_nlmsg_put_header(netlink->buffer + netlink_size(netlink));
    netlink->message->nlmsg_type = type;
    netlink->message->nlmsg_flags = NLM_F_REQUEST | flags;
    return mnl_nlmsg_put_extra_header(netlink->message, size);
}

void netfilter_add(struct netlink *netlink, uint16_t type, uint16_t flags, uint8_t family,
                   uint16_t resource)
{
    *(struct nfgenmsg *)netlink_add(netlink, type, flags, sizeof(struct nfgenmsg)) =
        (struct nfgenmsg){family, NFNETLINK_V0, htons(resource)};
}

/* The kernel has answered when `send` returns, and answers only what has failed. */
int netlink_send(struct netlink *netlink)
{
    size_t size = netlink_size(netlink);
    netlink->message = NULL;
    if (send(netlink->socket, netlink->buffer, size, 0) < 0)
        return -1;
    int first = 0;
    for (ssize_t got;
         (got = recv(netlink->socket, netlink->buffer, NETLINK_BATCH_SIZE, MSG_DONTWAIT)) > 0;)
        if (!first && mnl_cb_run(netlink->buffer, (size_t)got, 0, 0, NULL, NULL) < 0)
            first = errno;
    errno = first;
    return first ? -1 : 0;
}

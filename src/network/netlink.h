/* Requests to the kernel, which libmnl builds and which are sent together. */
#pragma once

#include <libmnl/libmnl.h>

#include "base/arena.h"

enum {
    LOOPBACK_INDEX = 1,
    NETLINK_BATCH_SIZE = 16 * 1024, /* send them before they take more than this */
};

struct netlink {
    int socket;
    uint16_t log_group;
    char *buffer;
    struct nlmsghdr *message; /* the last, to which attributes can be added; or NULL */
};

struct netlink netlink_new(struct arena *arena, int socket);

/* Returns the message's own header, of `size` zeroed bytes. */
void *netlink_add(struct netlink *netlink, uint16_t type, uint16_t flags, size_t size);
void netfilter_add(struct netlink *netlink, uint16_t type, uint16_t flags, uint8_t family,
                   uint16_t resource);
size_t netlink_size(const struct netlink *netlink);

/* Returns -1, with the first failure in errno. */
MUST_USE int netlink_send(struct netlink *netlink);

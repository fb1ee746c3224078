/* The nftables table of network/capture.h. It holds no rule of a profile's but `allow_bind`. */
#pragma once

#include "network/netlink.h"
#include "network/settings.h"

/* Setting a mark takes a capability that no container with rules has. */
enum mark {
    MARK_CAUGHT = 0x5a10,   /* under an engine: on its way to the gateway */
    MARK_ADMITTED = 0x5a11, /* from the gateway, for the container or the listener */
    MARK_PASSED = 0x5a12,   /* from the gateway, to wherever it is addressed */
};

/* By family, as `localhost` is. The listeners and a job's resolver are at the gateway's. */
extern const struct subnet gateway_addresses[FAMILY_COUNT], job_addresses[FAMILY_COUNT];

/* `port` is the listeners'. Returns -1 with errno set. */
MUST_USE int nftables_load(struct netlink *netfilter, const struct settings *settings,
                           unsigned port);

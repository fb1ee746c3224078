/* Loads a firewall into the kernel. Only sandlock-network is linked with libnftables. */
#pragma once

#include "network/firewall.h"
#include "network/sandbox.h"

MUST_USE int nftables_open(struct firewall *firewall, const struct sandbox *sandbox,
                           struct error *err);

/* Loads what has been added to the firewall since the last call. */
MUST_USE int nftables_commit(struct firewall *firewall, struct error *err);

/* The first few hundred destinations that were blocked, if the settings ask for a record. */
MUST_USE int nftables_list_blocked(struct firewall *firewall, endpoint_list *blocked,
                                   struct error *err);

/* What the files of this folder share. */
#pragma once

#include <sys/queue.h>

#include "base/file.h"
#include "network/gateway/start.h"
#include "network/names.h"
#include "network/packet.h"
#include "network/record.h"
#include "network/requests.h"
#include "network/verdict.h"

struct gateway;

/* A descriptor that the loop waits on. A handler may be called when nothing is ready. */
struct watch {
    int fd;
    void (*handle)(struct gateway *gateway, struct watch *watch, uint32_t events);
    void *owner;
};

/* A file that the helper opens for us, as it was when it was last parsed. */
struct parsed_file {
    struct arena arena;
    struct file_version version;
};

struct gateway {
    struct gateway_setup is;
    int helper;
    bool denies_addresses;             /* see network/verdict.h */
    int64_t now;                       /* in milliseconds */
    uint8_t buffer[PACKET_SIZE_LIMIT]; /* for one handler at a time */

    struct arena arena;
    int epoll;
    int spare;                      /* closed to make room for a client that must be turned away */
    VECTOR(struct watch *) watches; /* by descriptor */

    struct names names;
    struct record record;

    struct parsed_file hosts_file, resolver_file;
    struct map hosts;
    struct resolver_file resolvers;
    int address_changes;
    struct arena host_arena;
    subnet_list host_addresses; /* none, until they are needed */

    TAILQ_HEAD(, connection) connections;
    size_t connection_count;
    void *held; /* a tsearch tree of the connections whose SYN is held, by flow */
    TAILQ_HEAD(, association) associations; /* the least recently used first */
    size_t association_count;
    void *associations_by_flow;
    TAILQ_HEAD(, lookup) lookups;
    struct map looked_up; /* by us, for a job that came with an address */
    struct arena waiting_arena;
    VECTOR(struct packet) waiting; /* for those lookups */
    struct proxy_addresses {
        struct arena arena;
        subnet_list list;
        int64_t expiry;
    } plain_proxy, tunnel_proxy;
};

/* loop.c */

/* Takes `fd`, and closes it on failure. */
MUST_USE bool watch_start(struct gateway *gateway, struct watch *watch, int fd, uint32_t events);
void watch_stop(struct gateway *gateway, struct watch *watch);
void gateway_take(struct gateway *gateway, const struct packet *packet);
/* `passes` sends it on under an engine. Otherwise it goes to the container, or to our listener. */
void gateway_send(struct gateway *gateway, const uint8_t *packet, size_t length,
                  const struct subnet *destination, bool passes);
/* Tells the job that the packet got no further, for this errno. `syn` is read only for TCP. */
void gateway_refuse(struct gateway *gateway, const struct flow *flow, const struct packet *syn,
                    int code);
/* After a call that failed: whether it was for lack of a descriptor, and one was freed. */
bool gateway_freed_descriptor(struct gateway *gateway);

/* host.c: what only the helper can find out. */

/* A socket that does not block, of the container's network or the host's; or -1. */
MUST_USE int gateway_socket(struct gateway *gateway, bool inside, int family, int type,
                            int protocol);
/* Whether only a rule for that very address opens it. */
bool gateway_guards(struct gateway *gateway, const struct subnet *address);
const string_list *gateway_hosts_names(struct gateway *gateway, const struct subnet *address);
const struct resolver_file *gateway_resolvers(struct gateway *gateway);
/* Returns the pipe from which the answer can be read, or -1. */
MUST_USE int gateway_ask(struct gateway *gateway, const struct question *question);
const subnet_list *gateway_proxy_addresses(struct gateway *gateway, const struct proxy *proxy);

/* route.c */

/* Where a flow may go, and what it has carried. */
struct route {
    struct target target; /* without its name */
    char name[HOST_NAME_SIZE];
    bool by_name;     /* no rule for its address allows it */
    bool lacks_rule;  /* only the audit allows it */
    bool is_recorded; /* as refused after all, or by the interceptor */
    uint64_t sent, received;
};

/* These record a refusal. The first also tells the job, or has the packet come again later. */
MUST_USE bool route_find(struct gateway *gateway, const struct packet *packet, struct route *route);
/* For a name that the job sent on the way. */
MUST_USE bool route_allows_name(struct gateway *gateway, struct route *route, const char *name);
MUST_USE bool route_allows_unchecked(struct gateway *gateway, struct route *route,
                                     const char *problem);
void route_refuse(struct gateway *gateway, struct route *route, const char *cause);
/* Records what it carried. */
void route_end(struct gateway *gateway, const struct route *route);

/* Whether a lookup or the hosts file gave its address for its name. */
bool route_name_leads_there(struct gateway *gateway, const struct route *route);
/* Its name, or its address as text. */
const char *route_host(struct arena *arena, const struct route *route);
const struct proxy *route_proxy(struct gateway *gateway, const struct route *route);
/* Whether connections to this name may leave through a proxy that looks it up. */
bool route_proxy_takes_name(struct gateway *gateway, const char *name);

/* connections.c */

void connections_take_syn(struct gateway *gateway, const struct packet *syn);
void connections_accept(struct gateway *gateway, struct watch *listener, uint32_t events);
void connections_take_arrival(struct gateway *gateway, struct watch *channel, uint32_t events);
void connections_expire(struct gateway *gateway);
/* Whether any has yet to deliver all that the job sent. */
bool connections_are_sending(const struct gateway *gateway);
void connections_end(struct gateway *gateway);

/* datagrams.c: UDP and pings */

void datagrams_take(struct gateway *gateway, const struct packet *packet);
/* Ends the one that has been idle longest, if that is at least so long. */
bool datagrams_end_oldest(struct gateway *gateway, int64_t idle_ms);

/* resolver.c */

bool resolver_is_at(struct gateway *gateway, const struct flow *flow);
void resolver_take_datagram(struct gateway *gateway, const struct packet *packet);
/* Returns false if the connection is to be closed. */
bool resolver_read_stream(struct gateway *gateway, int stream);
/*
 * A job may have an allowed host's address from elsewhere. So the names that are allowed on its
 * port are looked up, once, before it is refused. Returns whether the packet waits for that.
 */
bool resolver_defers(struct gateway *gateway, const struct packet *packet);
void resolver_expire(struct gateway *gateway);

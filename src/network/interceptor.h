/*
 * How the helper and the gateway work with sandlock-http, the interceptor, which enforces [http]
 * and [credentials]. The gateway decides on the host and connects, and then hands over both
 * sockets.
 */
#pragma once

#include "network/record.h"
#include "network/settings.h"

enum interceptor_message {
    INTERCEPTOR_SHOW_CA = 1, /* with a pidfd of a process in the container */
    INTERCEPTOR_READY,
    INTERCEPTOR_TAKE,   /* a struct handover with the job's socket; then again with the server's */
    INTERCEPTOR_FINISH, /* it sends each entry of its record, and exits */
    INTERCEPTOR_ENTRY,
};

struct handover {
    char name[HOST_NAME_SIZE]; /* that the rules allow; "" for an address, or localhost */
    struct subnet address;
    unsigned port;
    bool name_leads_there;   /* to the address, by a lookup or the hosts file */
    bool asks_for_localhost; /* by that name */
    bool is_proxys;          /* the server's socket is the caller's proxy for plain HTTP */
    bool lacks_rule;         /* only the audit allows it */
};

/*
 * Starts it with the hook's arguments, variables and descriptors, of which it takes the secrets.
 * Returns the channel to it.
 */
MUST_USE int interceptor_start(struct arena *arena, char *const *args, struct error *err);

void interceptor_send_record(int channel, const struct record *record);
/* Has it finish, and adds what it recorded. Returns false if it has died. */
bool interceptor_take_record(int channel, struct record *record);

#define INTERCEPTOR_DIED \
    "sandlock-http died, which left the job without the hosts that HTTP rules bind"

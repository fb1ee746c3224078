/* The `allow_bind` ports of the host's loopback, whose clients the gateway joins to the job's. */
#pragma once

#include "format/json.h"
#include "network/sandbox.h"
#include "network/settings.h"

struct ports {
    struct arena arena;
    const struct sandbox *sandbox;
    const struct settings *settings;
    int clients; /* readable when ports_accept has work */
    VECTOR(struct forward) forwards;
    struct port_set forwarded; /* the job's */
    bool follows;              /* ports are opened and closed as its servers come and go */
};

/* Takes the ports that the rules list. */
MUST_USE int ports_open(struct ports *ports, const struct sandbox *sandbox,
                        const struct settings *settings, struct error *err);
/* Sends each new client to `gateway`, a channel that does not block. */
void ports_accept(struct ports *ports, int gateway);
/* Forwards the ports of new servers, and closes those of gone ones. True if any changed. */
bool ports_follow(struct ports *ports);
/* Stops listening. Connections go on. */
void ports_close(struct ports *ports);

/* The "ports" of network/client.h. */
struct json *ports_to_json(struct arena *arena, const struct ports *ports);

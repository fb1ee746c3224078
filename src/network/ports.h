/*
 * TCP between the job's loopback and the host's: `allow_bind` one way, `localhost:PORT` the other.
 * pasta's own forwarding cannot keep "*" to the loopback, or take a port out of it.
 */
#pragma once

#include "format/json.h"
#include "network/sandbox.h"
#include "network/settings.h"

enum side {
    SIDE_HOST,
    SIDE_JOB,
};

struct ports {
    struct arena arena;
    const struct sandbox *sandbox;
    const struct settings *settings;
    int arrivals; /* readable when ports_accept has work */
    VECTOR(struct forward) forwards;
    struct port_set held[2];      /* by side: the ports on which we listen */
    struct port_set forwarded[2]; /* by the side on which we listen: the ports that those lead to */
    bool follows[2];              /* by side: ports are opened and closed as servers come and go */
};

/* Takes the ports that the rules list. */
MUST_USE int ports_open(struct ports *ports, const struct sandbox *sandbox,
                        const struct settings *settings, struct error *err);
void ports_accept(struct ports *ports);
/* Forwards the ports of new servers, and closes those of gone ones. True if any changed. */
bool ports_follow(struct ports *ports);
/* Stops listening. Connections go on. */
void ports_close(struct ports *ports);

/* The record's "ports". */
struct json *ports_to_json(struct arena *arena, const struct ports *ports);

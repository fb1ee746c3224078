/* The launcher's side of sandlock-network, which the translator names as a hook. */
#pragma once

#include "runtime/runtime.h"
#include "translate/translate.h"

/*
 * These are in the state folder of a job with a gateway. The first is replaced whole:
 *
 *   {"ports": [{"job": 8080, "host": 41873}]}
 *
 * The second is locked until the job has ended and its ports are free. It then has the report's
 * "allowed" and "blocked", and "warnings"; or nothing, if the gateway was killed.
 */
#define NETWORK_PORTS "network.json"
#define NETWORK_RECORD "network-record.json"

/* Has the config's helper keep a record. Returns the job's state folder, or NULL if it has none. */
const char *network_ask_for_record(struct runtime *runtime, struct json *config, const char *id);

/* A copy of "ports" as they are now. Empty without any. */
struct json *network_ports(struct runtime *runtime, const struct container *container);

/* Both are NULL if nothing was recorded. */
struct network_record {
    struct json *allowed, *blocked;
};

/* After the job: waits for the gateway, and prints its warnings. `folder` may be NULL. */
struct network_record network_finish(struct arena *arena, const char *folder);

/* Unless `all`, it leaves out a port of localhost on which the host has no server either. */
void network_tell_blocked(const struct network_record *record, bool all);
/* Prints the rules that an audited job lacked, as lines of a profile. */
void network_tell_needed(struct arena *arena, const struct network_record *record);

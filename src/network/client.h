/* The launcher's side of sandlock-network, which the translator names as a hook. */
#pragma once

#include "runtime/runtime.h"
#include "translate/translate.h"

/*
 * These are in the state folder of a job with network rules, from `create` until it is deleted.
 * The record is replaced whole; the lock is held until the record is final and pasta is gone.
 *
 *   {"ports": [{"job": 8080, "host": 41873}],
 *    "blocked": [{"destination": "tcp://192.0.2.1:443", "rule": "tcp://192.0.2.1:443"}]}
 *
 * "blocked" is filled when the job ends. An entry that `deny` covers has no "rule".
 */
#define NETWORK_RECORD "network.json"
#define NETWORK_LOCK "network.lock"

/* Has the config's helper keep a record. Returns the job's state folder, or NULL if it has none. */
const char *network_ask_for_record(struct runtime *runtime, struct json *config, const char *id);

/* A copy of the record's "ports" as they are now. Empty without a record. */
struct json *network_ports(struct runtime *runtime, const struct container *container);

/* After the job: waits for the helper, and copies "blocked". NULL without `folder` or a record. */
struct json *network_finish(struct arena *arena, const char *folder);

/* Tells the user of the record's "blocked", which may be NULL. */
void network_tell_blocked(const struct json *blocked);

/* Writes the files that network/client.h describes. */
#pragma once

#include "network/names.h"
#include "network/ports.h"
#include "network/resolver.h"

/* Takes the lock, which lasts as long as the process. Returns a descriptor of the folder. */
MUST_USE int record_open(const char *folder, struct error *err);

/* `blocked` is NULL while the job runs. A failure leaves the record as it was. */
int record_write(int folder, const struct ports *ports, const struct json *blocked,
                 struct error *err);

/* The record's "blocked": the names that the resolver refused, and then `endpoints`. */
struct json *record_blocked(struct arena *arena, const rule_list *deny, const struct names *names,
                            struct resolver *resolver, const endpoint_list *endpoints);

/*
 * A pod has one network, and so one gateway. Its first container starts that, and it lasts as long
 * as the pod. A folder of the state store tells the later ones of it.
 */
#pragma once

#include "network/settings.h"

/* In that folder. The interceptor writes it, once the first container has been shown the CA. */
#define POD_CA "ca.pem"

/*
 * Takes turns with the pod's other containers, until `*lock` is closed. `rules` are the hook's
 * arguments with the layers. Returns 1 if the pod has a gateway for these rules, and 0 if it has
 * none.
 */
MUST_USE int pod_find_gateway(struct arena *arena, const struct settings *settings,
                              char *const *rules, int *lock, struct error *err);
/* Once the network has been set up. */
MUST_USE int pod_note_gateway(struct arena *arena, const struct settings *settings,
                              char *const *rules, struct error *err);
void pod_forget_gateway(const struct settings *settings);

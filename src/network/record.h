/* Writes the files that network/client.h describes, where the settings name a folder for them. */
#pragma once

#include "network/keeper.h"

/* Takes the lock, which lasts as long as the process. */
MUST_USE int record_open(struct keeper *keeper, struct error *err);

/* A failure leaves the record as it was. */
int record_update(struct keeper *keeper, struct error *err);
/* The same, with what was blocked. The caller holds the keeper's lock. */
int record_finish(struct keeper *keeper, struct error *err);

/*
 * Puts the dummy in place of each secret that a response repeats. The dummy is as long as what it
 * replaces, so lengths and ranges stay true.
 */
#pragma once

#include "http/queue.h"
#include "http/secrets.h"

void mask_secrets(const struct secrets *secrets, char *bytes, size_t length);

/*
 * For a body, in which a secret may span two pieces. It holds back a piece's end whatever that
 * says: if it held only what begins a secret, a job could guess one letter by letter through an
 * echo. Starts as {0}.
 */
struct masker {
    struct queue tail;
    size_t passed; /* of `tail`: those that the job has, and that may still begin a secret */
};

/* Appends to `out` what can go now. With `secrets` NULL, that is all. */
void masker_add(struct masker *masker, const struct secrets *secrets, const void *bytes,
                size_t length, struct queue *out);
/* Appends what it holds back. The rest of a secret that has begun there is still masked. */
void masker_release(struct masker *masker, struct queue *out);
void masker_clear(struct masker *masker);

static inline bool masker_holds(const struct masker *masker)
{
    return queue_length(&masker->tail) > masker->passed;
}

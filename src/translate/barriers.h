/* Keeps files of the host from a job, at every place where its view shows them. */
#pragma once

#include "translate/translation.h"

/* In the order in which they are raised. A link in a folder that is read-only needs no pin. */
enum barrier_kind {
    BARRIER_FREEZE, /* read-only */
    BARRIER_PIN,    /* a link that must go on leading where it does */
    BARRIER_HIDE,   /* masked, if it is there */
    BARRIER_DENY,   /* masked, whatever the host puts there later */
};

struct barrier {
    enum barrier_kind kind;
    const char *source;          /* on the host */
    const struct origin *origin; /* NULL for one of our own */
    bool spares_image;           /* meant as a host path, not as a path of the container */
    bool spares_inner_grants;    /* a grant that names something inside it is left alone */
    const char *reason; /* completes a sentence about its path; NULL for that of its kind */
    const char *advice; /* a further way out, where it cannot be raised; or NULL */
    bool is_file;       /* if it is missing, an empty file takes its place, and not a folder */
};
typedef VECTOR(struct barrier) barrier_list;

/* Adds what it takes to keep `at` from a job: a barrier on it, and on each link on the way. */
void barriers_add(struct translation *t, barrier_list *barriers, const struct resolution *at,
                  struct barrier barrier);

/* The same for the links alone. */
void barriers_add_links(struct translation *t, barrier_list *barriers, const struct resolution *at,
                        struct barrier barrier);
/* Adds ours: on root's secrets, the kernel's files, and the request's `unwritable` and `hidden`. */
MUST_USE int barriers_add_guards(struct translation *t, barrier_list *barriers);

MUST_USE int barriers_raise(struct translation *t, const barrier_list *barriers);

/* Closes `path`, whose mount point is or will be of this type. */
void barrier_mask(struct translation *t, const char *path, mode_t type,
                  const struct origin *origin);

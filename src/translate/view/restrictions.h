/* Takes access to a file of the host away, at every path where the view shows it. */
#pragma once

#include "translate/translation.h"

/* In the order in which they are applied: a link that has become read-only needs nothing more. */
enum restriction_kind {
    RESTRICT_READ_ONLY, /* read-only */
    RESTRICT_KEEP_LINK, /* a link that must go on leading where it does */
    RESTRICT_HIDE,      /* masked, if it is there */
    RESTRICT_DENY,      /* masked, whatever the host puts there later */
};

struct restriction {
    enum restriction_kind kind;
    const char *source;          /* on the host */
    const struct origin *origin; /* NULL if no rule of a profile asks for it */
    bool spares_image;           /* it is about the host's file, not one in an engine's root */
    bool spares_inner_grants;    /* a grant that names something inside it is left alone */
    const char *reason; /* completes a sentence about its path; NULL for that of its kind */
    const char *advice; /* one more fix to suggest where it cannot be applied; or NULL */
    bool is_file;       /* if it is missing, an empty file takes its place, and not a folder */
};
typedef VECTOR(struct restriction) restriction_list;

/* A rule of `deny`, and a path that it names or matches. */
struct denial {
    const struct origin *origin;
    struct resolution at;
};
typedef VECTOR(struct denial) denial_list;

/* Adds what the patterns match in the view. The search follows no link. */
MUST_USE int patterns_match(struct translation *t, const profile_texts *patterns,
                            denial_list *matches);

/* Adds the restriction on `at`, and one that keeps each link on the way leading there. */
void restrictions_add(struct translation *t, restriction_list *restrictions,
                      const struct resolution *at, struct restriction restriction);

/* As restrictions_add, but only for the links on the way to `at`. */
void restrictions_add_links(struct translation *t, restriction_list *restrictions,
                            const struct resolution *at, struct restriction restriction);
/* Adds those on secrets, the kernel's files, and the request's `unwritable` and `hidden`. */
void restrictions_add_builtin(struct translation *t, restriction_list *restrictions);
/*
 * git runs what a repository's settings and hooks name, and a prompt or a later CI step runs git
 * unasked. So this makes them read-only in each checkout that a write grant is, or lies in.
 */
MUST_USE int restrictions_add_git(struct translation *t, restriction_list *restrictions);
/* Once the restrictions are applied, completes the result's `git`. */
void git_list_protected(struct translation *t);

#define IN_OVERLAY \
    "%s can show in the overlay at %s, where it cannot be denied; mount that volume without :O"
/* An overlay volume shows the host's files on a file system of its own, out of a mask's reach. */
MUST_USE int volumes_refuse_overlaid_denials(struct translation *t,
                                             const restriction_list *restrictions);

MUST_USE int restrictions_apply(struct translation *t, const restriction_list *restrictions);

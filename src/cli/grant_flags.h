/* The flags that `run` and `convert` take from the profile's key table. */
#pragma once

#include "cli/arguments.h"
#include "policy/policy.h"

struct grant_flags {
    const struct flag *table; /* the command's own flags, then the grants */
    struct given_grant *given;
};

struct grant_flags grant_flags_new(struct arena *arena, const struct flag *own);

/* The composed `profiles`, with the grants that were given on top. */
MUST_USE struct profile *grant_flags_load(const struct grant_flags *flags,
                                          const struct policy_context *context,
                                          const string_list *profiles, struct error *err);

/* Prints the account's name, home and source, as `check` and `--dry-run` do. */
void print_account(struct arena *arena, const struct account *account);

/* Watches a command that runs unconfined, and works out the profile that it needs. */
#pragma once

#include "learn/learned.h"
#include "policy/policy.h"

struct learn_options {
    string_list command;
    unsigned timeout;      /* in seconds; 0 for none */
    unsigned collapse;     /* so many entries of one folder become the folder; 0 for never */
    string_list prefixes;  /* folders that stand for whatever is read in them */
    bool output_to_stderr; /* the command's standard output goes to standard error */
};

/* What was seen of one run. */
struct observation;

/* Checks the options, and runs the command. Returns its exit status, or -1. */
MUST_USE int learn_watch(const struct policy_context *context, const struct learn_options *options,
                         struct observation **seen, struct error *err);

/* What `given`, an expanded profile, lacks for that run. A new one gets the command too. */
struct learned learn_conclude(struct observation *seen, const struct profile *given, bool is_new);

/* Watches a command that runs unconfined, and works out the profile that it needs. */
#pragma once

#include "learn/container_view.h"
#include "learn/learned.h"
#include "linux/tracer.h"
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

/* In the view, watches a container to its end. Its network is left out unless `with_network`. */
struct observation *learn_follow_container(const struct container_view *view, bool with_network,
                                           struct tracer *tracer);

/* What `given`, an expanded profile, lacks for that run. A job's new one gets the command too. */
MUST_USE int learn_conclude(struct observation *seen, const struct profile *given, bool is_new,
                            struct learned *learned, struct error *err);

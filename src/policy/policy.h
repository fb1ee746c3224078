/* From a verified account and a profile's name to a bundle. Every entry point uses it. */
#pragma once

#include "policy/machine.h"
#include "profile/lookup.h"
#include "runtime/runtime.h"
#include "translate/translate.h"

struct policy_context {
    struct runtime *runtime;
    struct account account;
    struct machine *machine;
};

/* Verifies the account, which comes before any profile is read. */
MUST_USE int policy_begin(struct policy_context *context, struct runtime *runtime,
                          enum account_caller caller, struct error *err);

struct profile_owner policy_owner(const struct account *account);

/* Returns the composed and expanded profile, which is empty if there are no `arguments`. */
MUST_USE struct profile *policy_load(const struct policy_context *context,
                                     const string_list *arguments, enum profile_trust trust,
                                     struct error *err);
/* The same for one. */
MUST_USE struct profile *policy_load_one(const struct policy_context *context, const char *argument,
                                         enum profile_trust trust, struct error *err);

/* Refuses a ready or learned profile that grants the current folder, if that holds the home. */
MUST_USE int policy_check_start(const struct policy_context *context, const struct profile *profile,
                                struct error *err);

/* Adds to `request` our own programs and what a job must not change or see, and translates it. */
MUST_USE int policy_translate(const struct policy_context *context,
                              struct translate_request request, struct translated *result,
                              struct error *err);

/* policy_translate for what is about to start: also makes the folders that the profile needs. */
MUST_USE int policy_translate_to_run(const struct policy_context *context,
                                     struct translate_request request, struct translated *result,
                                     struct error *err);

/* policy_translate, after the host's files have changed. */
MUST_USE int policy_translate_again(const struct policy_context *context,
                                    struct translate_request request, struct translated *result,
                                    struct error *err);

/* Sets a member of the settings of a hook that runs sandlock-network. */
void network_hook_set(struct arena *arena, const struct json *hook, const char *key,
                      struct json *value);

/* Whether the plan's rules can be enforced. Warns of names that do not resolve. */
MUST_USE int policy_check_network(struct arena *arena, const struct translated *plan,
                                  struct error *err);

/* The policy that a container runs under, kept with its state for `inspect`. */
#pragma once

#include "policy/policy.h"

/*
 * A list with an object for each profile of `request`: its "file", and its "text" with the flags
 * and the command in it and no relative path, or else the "problem" that keeps TOML from holding
 * it.
 */
struct json *effective_profiles(const struct policy_context *context,
                                const struct translate_request *request,
                                const struct translated *plan);

/* The keys of a profile. */
#pragma once

#include "profile/profile.h"

/*
 * Where `key` ("network.allow") was given a value that asks for something. NULL if it is absent,
 * false or an empty list; but an empty limits.gpu_devices asks for every GPU.
 */
const struct origin *profile_key_origin(const struct profile *profile, const char *key);

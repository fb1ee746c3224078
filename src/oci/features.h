/* The features document: what this runtime can be asked for, whether or not this host has it. */
#pragma once

#include "format/json.h"

struct json *oci_features(struct arena *arena);

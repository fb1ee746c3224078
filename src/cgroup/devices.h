/* Puts device rules in force, in place of any that we gave the cgroup before. */
#pragma once

#include "cgroup/device_rules.h"

MUST_USE int devices_apply_v1(struct arena *arena, const char *folder, const device_rules *rules,
                              struct error *err);
MUST_USE int devices_apply_v2(struct arena *arena, const char *folder, const device_rules *rules,
                              struct error *err);

/* linux.resources.devices, completed with the devices that a container must be able to use. */
#pragma once

#include "format/json_reader.h"

/* The values are those of the kernel's BPF_DEVCG_ACC_*. */
enum device_access {
    DEVICE_MKNOD = 1,
    DEVICE_READ = 2,
    DEVICE_WRITE = 4,
    DEVICE_ANY_ACCESS = 7,
};

enum {
    DEVICE_ANY_NUMBER = -1
};

struct device_rule {
    bool allow;
    char type; /* 'c', 'b', or 'a' for both */
    int32_t major, minor;
    unsigned access;
    const struct json *field; /* NULL for a rule that we added */
};
/* All is allowed to begin with, and for each kind of access the last rule that matches decides. */
typedef VECTOR(struct device_rule) device_rules;

/* Empty if `rules` is. */
device_rules device_rules_read(struct json_reader *reader, const struct json *rules);

/* Whether they deny reading or writing this entry of linux.devices. */
bool device_rules_restrict(struct json_reader *reader, const device_rules *rules,
                           const struct json *node);

/* Whether the rule has no major or minor; and whether it is also for every type and access. */
bool device_rule_is_blanket(const struct device_rule *rule);
bool device_rule_resets(const struct device_rule *rule);

/* Rejects rules that v1, which has only a default and exceptions to it, would take wrongly. */
void device_rules_check_v1(struct json_reader *reader, const device_rules *rules);

/* A line for v1's devices.allow or devices.deny. */
char *device_rule_format(struct arena *arena, const struct device_rule *rule);

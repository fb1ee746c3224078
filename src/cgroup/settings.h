/* linux.resources, less its devices, as writes to control files. Nothing is written here. */
#pragma once

#include "format/json_reader.h"

enum setting_flag {
    SETTING_LIFTS = 1 << 0,       /* asks for no limit, so it holds without the controller too */
    SETTING_OPTIONAL = 1 << 1,    /* the file backs up another limit, and some kernels lack it */
    SETTING_SWAP = 1 << 2,        /* holds without the file on a machine that has no swap */
    SETTING_PERIOD_ONLY = 1 << 3, /* the quota that is in force goes in front of the value */
    SETTING_ABOVE_USAGE = 1 << 4, /* refused if the cgroup uses more memory already */
    SETTING_OBSOLESCENT = 1 << 5, /* newer kernels take the value and do nothing */
};

struct setting {
    const struct json *field; /* what asked for it */
    const char *controller;   /* "cgroup" for a file that needs none */
    const char *file, *value;
    const char *other_file, *other_value; /* if not NULL, for a kernel without `file` */
    unsigned flags;
};
typedef VECTOR(struct setting) setting_list;

struct settings_dialect {
    bool unified;
    bool zero_pids_is_a_limit; /* before runtime-spec 1.3, engines wrote 0 for no limit */
};

/* In the order in which to write them. Rejects what this version of cgroups cannot hold. */
setting_list settings_read(struct json_reader *reader, const struct json *resources,
                           struct settings_dialect dialect);

uint64_t cpu_shares_to_weight(uint64_t shares);
uint64_t blkio_weight_to_io_weight(uint64_t weight);

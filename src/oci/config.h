/* A config.json, checked and typed. Seccomp rules and resources are read where they are used. */
#pragma once

#include "oci/confinement.h"
#include "oci/filesystem.h"
#include "oci/hooks.h"
#include "oci/namespaces.h"
#include "oci/process.h"

/* crun's, which podman writes for --group-add keep-groups. */
#define KEEP_GROUPS_ANNOTATION "run.oci.keep_original_groups"

extern const struct named_value oci_memory_policy_modes[];
extern const struct named_value oci_memory_policy_flags[];

struct oci_memory_policy {
    int mode;               /* with its flags, as set_mempolicy(2) takes it */
    const cpu_set_t *nodes; /* or NULL */
};

struct oci_config {
    struct oci_process process;
    struct oci_filesystem filesystem;
    struct oci_namespaces namespaces;
    struct oci_hooks hooks;
    int personality;                               /* -1 if not given */
    const struct oci_memory_policy *memory_policy; /* or NULL */
    const struct json *seccomp;                    /* or NULL */
    bool confined;                                 /* it carries CONFINEMENT_ANNOTATION */
    struct confinement confinement;
};

/* An error names the JSON path of the first value that is wrong or not supported. */
MUST_USE int oci_config_read(struct arena *arena, const struct json *document,
                             struct oci_config *config, struct error *err);

/* Whether the config, which may be NULL or malformed, asks for the caller's groups. */
bool oci_config_keeps_groups(const struct json *document);

/* Refuses a user whom the new user namespace, if there is one, would not map. */
void oci_config_check_user(struct json_reader *reader, const struct oci_config *config,
                           const struct json *process, const struct oci_user *user);

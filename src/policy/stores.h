/* The folders that hold workspaces, which no job may see. workspace/store.h has their layout. */
#pragma once

#include "linux/in_root.h"
#include "runtime/runtime.h"
#include "translate/translate.h"

const char *store_of_records(struct arena *arena, const char *home);
/* For a workdir that has `storage`. */
const char *store_of_data(struct arena *arena, const struct workdir *workdir);
/* Opens a folder that must be ours alone. */
MUST_USE int store_open(const char *path, enum link_rule links, struct error *err);

/* Adds the folders that are to be hidden from every job. */
MUST_USE int stores_list(struct arena *arena, const char *home, string_list *hidden,
                         struct error *err);

/* Fails if a store is yet to be made where a running job would see it: its view is fixed. */
MUST_USE int stores_check_new(struct runtime *runtime, const char *home,
                              const struct workdir *workdir, struct error *err);

/* Makes the stores that `workdir` needs. Returns 1 if any is new, and so was not yet hidden. */
MUST_USE int stores_make(struct arena *arena, const char *home, const struct workdir *workdir,
                         struct error *err);

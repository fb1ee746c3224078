/*
 * Around a denial in a read grant, Landlock grants a folder's files one by one, so a file that the
 * host replaces there has no rule. Its new content is copied into a spare file, which has one, and
 * that is mounted in its place. New names are left closed: an editor saves a denied file by one.
 */
#pragma once

#include "oci/protected_path.h"

struct copier;

/*
 * The descriptors are as for protector_new. `since` is when the job started, or 0. Returns NULL if
 * no folder needs it.
 */
struct copier *copier_new(struct arena *arena, const protected_paths *paths, int root,
                          int host_root, int64_t since);
/* What to poll for input before the next copier_step; -1 for a NULL `copier`. */
int copier_source(const struct copier *copier);
/* A file that cannot be copied just stays closed. */
void copier_step(struct copier *copier);

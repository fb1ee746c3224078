/* Writes a translated bundle to disk, for a stock runtime. */
#pragma once

#include "translate/translate.h"

/*
 * Writes the bundle's files into `folder`, in place of those of an earlier conversion, and makes
 * the mount points that it needs on the host.
 */
MUST_USE int export_files(struct arena *arena, const char *folder, const struct translated *plan,
                          struct error *err);

/* export_files, plus config.json. Makes `folder` if need be; replaces only our own config.json. */
MUST_USE int export_bundle(struct arena *arena, const char *folder, const struct translated *plan,
                           struct error *err);

/* The config as indented text, or NULL if it holds what JSON cannot. */
MUST_USE const char *export_config(struct arena *arena, const struct translated *plan,
                                   struct error *err);

/* Where keys and tokens are commonly kept. No learned grant holds one of these. */
#pragma once

#include "base/text.h"

/* Absolute paths of files and folders, which need not exist and may lead through links. */
string_list secrets_of_account(struct arena *arena, const char *home,
                               const string_list *environment);

/* The files of that kind in a project's folder, at any depth outside .git and node_modules. */
string_list secrets_of_project(struct arena *arena, const char *project);

/* Where keys and tokens are commonly kept. No learned grant holds one of these. */
#pragma once

#include "base/text.h"

/* Absolute paths of files and folders, which need not exist and may lead through links. */
string_list secrets_of_account(struct arena *arena, const char *home,
                               const string_list *environment);

/* The files of keys and tokens in a project, at any depth outside .git and node_modules. */
string_list secrets_of_project(struct arena *arena, const char *project);

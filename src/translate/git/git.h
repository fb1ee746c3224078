/*
 * git runs what a repository's settings and hooks name, and a prompt or a later CI step runs git
 * unasked. So they are read-only in each checkout that a write grant is, or lies in.
 */
#pragma once

#include "translate/view/restrictions.h"

MUST_USE int restrictions_add_git(struct translation *t, restriction_list *restrictions);
/* Once they are raised, completes the result's `git`. */
void git_list_protected(struct translation *t);

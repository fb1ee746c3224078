/*
 * git runs what a repository's settings and hooks name, and a prompt or a later CI step runs git
 * unasked. So they are read-only in each checkout that a write grant is, or lies in.
 */
#pragma once

#include "translate/barriers.h"

MUST_USE int barriers_add_git(struct translation *t, barrier_list *barriers);
/* Once they are raised, completes the result's `git`. */
void git_list_protected(struct translation *t);

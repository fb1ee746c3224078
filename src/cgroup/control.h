/* The control files of a cgroup. `folder` is the cgroup's absolute path in the file system. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The content without its last newline, or NULL. */
MUST_USE char *control_read(struct arena *arena, const char *folder, const char *file,
                            struct error *err);
/* As control_read, but sets no error: for a file that may well be absent. */
char *control_peek(struct arena *arena, const char *folder, const char *file);

MUST_USE int control_write(struct arena *arena, const char *folder, const char *file,
                           const char *value, struct error *err);

/* Whether a v2 cgroup has the controller. */
bool control_offers(struct arena *arena, const char *folder, const char *controller);

/* These take NULL as empty text. */

string_list control_words(struct arena *arena, const char *text);
/* The leading number; UINT64_MAX for "max" and for -1, and 0 for anything else. */
uint64_t control_number(const char *text);
/* What follows "KEY " at the start of a line, or NULL. */
const char *control_value(const char *text, const char *key);

/* `folder` and every cgroup below it, parents first. One that vanishes meanwhile is no error. */
MUST_USE int control_list_tree(struct arena *arena, const char *folder, string_list *tree,
                               struct error *err);

/* A wait for the kernel, with a deadline and growing pauses. */
struct backoff {
    int64_t deadline_ms;
    unsigned pause_us;
};

struct backoff backoff_start(void);
int backoff_left_ms(const struct backoff *backoff);
/* For what v1 gives no notice of: sleeps twice as long each time. False once the time is up. */
bool backoff_pause(struct backoff *backoff);

/* Waits until `key` in v2's cgroup.events is `value`. */
MUST_USE int control_await(struct arena *arena, const char *folder, const char *key, bool value,
                           struct error *err);

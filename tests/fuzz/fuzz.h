/* What the libFuzzer targets share. Each is one file that defines `fuzz`. */
#pragma once

#include "format/json.h"
#include "profile/profile.h"

/* Fresh for each input. */
extern struct arena *const arena;
extern struct error *const err;

/* A NUL follows the input, which may hold others. */
void fuzz(char *input, size_t length);

/* Ends the run as a finding unless the promise is kept. */
#define REQUIRE(promise) ((promise) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #promise))
_Noreturn void fuzz_fail(const char *file, int line, const char *promise);

/* Whether `result` is a success. A failure must have said why. */
bool accepted(int result);

/* The document, or NULL. */
struct json *parse_json(const char *text, size_t length);

/* Parses and expands. */
bool read_profile(const char *text, const char *home, struct profile *profile);

/* An expanded profile that can be written must read back with the same values. */
void require_round_trip(const struct profile *profile, const char *home);

/* Each value of `key` ("filesystem.read") as a line, by other means than the writer's. */
const char *describe_values(const struct profile *profile, const char *key);

/* Unit tests register themselves, so a new file needs only its line in Makefile.am. */
#pragma once

#include <check.h>

#include "base/arena.h"
#include "base/error.h"
#include "format/json.h"

/* Fresh for each test. */
extern struct arena *const arena;
extern struct error *const err;

/* Parses a document that is written with ' for ". */
struct json *unit_json(const char *text);

/* The descriptor of an empty folder, which is removed after the test. One for each test. */
int unit_folder(void);

void unit_register(const char *file, const TTest *test, int count);

/* A test that is run `count` times, with Check's `_i` counting from 0. */
#define LOOP_TEST(name, count)                                     \
    static const TTest *name;                                      \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        unit_register(__FILE__, name, (int)(count));               \
    }                                                              \
    START_TEST(name)

#define TEST(name) LOOP_TEST(name, 1)

#define assert_ok(result) ck_assert_msg((result) >= 0, "%s", err->message)
#define assert_message(part) \
    ck_assert_msg(strstr(err->message, part), "\"%s\" lacks \"%s\"", err->message, part)

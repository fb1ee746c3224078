#include <stdlib.h>

#include "base/path.h"
#include "unit.h"

static struct arena test_arena;
static struct error test_error;
struct arena *const arena = &test_arena;
struct error *const err = &test_error;

static Suite *suite;

static void clear(void)
{
    arena_free(arena);
    *err = (struct error){0};
}

void unit_register(const char *file, const TTest *test, int count)
{
    static const char *last_file;
    static TCase *tests;
    if (!suite)
        suite = suite_create("unit");
    if (!last_file || !text_equal(last_file, file)) {
        tests = tcase_create(path_name(file));
        tcase_add_checked_fixture(tests, NULL, clear);
        tcase_set_timeout(tests, 60);
        suite_add_tcase(suite, tests);
        last_file = file;
    }
    tcase_add_loop_test(tests, test, 0, count);
}

int main(void)
{
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"
#include "format/json_text.h"
#include "unit.h"

static struct arena test_arena;
static struct error test_error;
struct arena *const arena = &test_arena;
struct error *const err = &test_error;

static Suite *suite;
static const char *folder;

struct json *unit_json(const char *text)
{
    char *quoted = text_copy(arena, text, strlen(text));
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct json *document = json_parse(arena, "test", quoted, strlen(quoted), err);
    ck_assert_msg(document, "%s", err->message);
    return document;
}

int unit_folder(void)
{
    folder = mkdtemp(text_format(arena, "/tmp/sandlock-unit-XXXXXX"));
    ck_assert_ptr_nonnull(folder);
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void clear(void)
{
    if (folder)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    folder = NULL;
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

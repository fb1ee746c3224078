#include <sys/resource.h>

#include "base/subprocess.h"
#include "unit.h"

static int sleep_for(const char *seconds)
{
    const char *const args[] = {"sleep", seconds, NULL};
    return subprocess_run(&(struct subprocess){"sleep", args, .timeout = 1}, err);
}

TEST(a_program_is_killed_only_at_its_timeout)
{
    assert_ok(sleep_for("0"));
    ck_assert_int_lt(sleep_for("30"), 0);
    assert_message("sleep was killed at its timeout of 1 s");
}

#ifdef __GLIBC__ /* musl needs more descriptors to start the program than to keep its time. */
TEST(a_failure_to_keep_the_time_is_not_called_a_timeout)
{
    /* Leaves room for its two streams, and none for its pidfd. */
    int input = dup(STDERR_FILENO);
    int output = dup(STDERR_FILENO);
    struct rlimit usual;
    ck_assert(close(input) == 0 && close(output) == 0 && getrlimit(RLIMIT_NOFILE, &usual) == 0);
    const struct rlimit tight = {(rlim_t)output + 1, usual.rlim_max};

    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &tight), 0);
    int result = sleep_for("30");
    setrlimit(RLIMIT_NOFILE, &usual);
    ck_assert_int_lt(result, 0);
    assert_message("keep the time of sleep: Too many open files");
}
#endif

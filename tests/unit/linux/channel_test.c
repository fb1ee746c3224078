#include <fcntl.h>
#include <signal.h>

#include "linux/channel.h"
#include "unit.h"

static int ours, theirs;

TEST(a_message_brings_its_kind_payload_and_descriptor)
{
    assert_ok(channel_open(&ours, &theirs, err));
    long number = 42;
    int fd = -1;
    assert_ok(message_send(theirs, 9, PAYLOAD(&number), STDERR_FILENO));
    assert_ok(message_send(theirs, 1, NO_PAYLOAD, -1));

    number = 0;
    ck_assert_int_eq(message_receive(ours, PAYLOAD(&number), &fd, "gone", err), 9);
    ck_assert(number == 42 && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    ck_assert_int_eq(message_receive(ours, PAYLOAD(&number), &fd, "gone", err), 1);
    ck_assert(number == 0 && fd == -1);
}

TEST(a_payload_that_is_too_long_is_refused)
{
    assert_ok(channel_open(&ours, &theirs, err));
    int small = 0;
    assert_ok(message_send(theirs, 0, PAYLOAD(&(int64_t){1}), -1));
    ck_assert_int_eq(message_receive(ours, PAYLOAD(&small), NULL, "gone", err), -1);
    ck_assert_int_eq(message_send(theirs, 0, PAYLOAD(err), -1), -1);
}

TEST(a_failure_arrives_even_if_its_sender_left_a_message_unread)
{
    assert_ok(channel_open(&ours, &theirs, err));
    assert_ok(message_send(ours, 0, NO_PAYLOAD, -1));
    assert_ok(message_send_failure(theirs, &(struct error){ERROR_NOT_FOUND, ENOENT, "missing"}));
    close_fd(&theirs);

    ck_assert_int_eq(message_expect(ours, 0, "gone", err), -1);
    ck_assert(err->kind == ERROR_NOT_FOUND && err->code == ENOENT);
    assert_message("missing");
    ck_assert_int_eq(message_expect(ours, 0, "gone", err), CHANNEL_CLOSED);
    assert_message("gone");
}

LOOP_TEST(closing_is_success_only_once_all_was_read, 2)
{
    assert_ok(channel_open(&ours, &theirs, err));
    assert_ok(message_send(ours, 0, NO_PAYLOAD, -1));
    if (_i)
        assert_ok(message_expect(theirs, 0, "gone", err));
    close_fd(&theirs);
    ck_assert_int_eq(channel_await_close(ours, "died", err), _i ? 0 : -1);
}

TEST(the_start_fifo_keeps_its_stored_format)
{
    int ends[2];
    int32_t start[3];
    assert_ok(pipe(ends));
    assert_ok(message_write(ends[1], 3, NO_PAYLOAD));
    ck_assert(read(ends[0], start, sizeof(start)) == 8 && start[0] == 3);

    const struct {
        int32_t type, pid, kind, code;
        char message[2048];
    } failure = {9, 0, 4, ENOENT, "missing"};
    assert_ok(write(ends[1], &failure, sizeof(failure)));
    ck_assert_int_eq(channel_await_close(ends[0], "died", err), -1);
    ck_assert_int_eq(err->kind, ERROR_NOT_FOUND);
    assert_message("missing");
}

TEST(a_detached_child_has_its_own_session_and_only_the_listed_descriptors)
{
    const int keep[] = {-1, STDERR_FILENO};
    int dropped = dup(STDERR_FILENO);
    struct child child = {0};
    pid_t pid = child_fork(&child, "it", &(struct detachment){.keep = keep, .keep_count = 2}, err);
    if (pid == 0) {
        bool swept = fcntl(dropped, F_GETFD) < 0 && fcntl(STDOUT_FILENO, F_GETFD) < 0 &&
                     fcntl(STDERR_FILENO, F_GETFD) >= 0;
        kill(getpid(), SIGTERM);
        message_send(child.channel, swept, NO_PAYLOAD, -1);
        _exit(channel_await_close(child.channel, "", err));
    }
    assert_ok(pid);
    assert_ok(message_expect(child.channel, true, "gone", err));
    ck_assert_int_eq(getsid(pid), pid);
    child_finish(&child);
    ck_assert_int_lt(kill(pid, 0), 0);
}

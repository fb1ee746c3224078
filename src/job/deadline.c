#include "job/deadline.h"

#include <limits.h>
#include <sys/param.h>

#include "base/clock.h"

static const struct blow {
    int signal;
    int grace; /* in milliseconds, until the next */
} blows[] = {
    {SIGTERM, 0},
    {SIGCONT, TIMEOUT_GRACE_MS}, /* a stopped program could not act on it */
    {SIGKILL, 1000}, /* not yet the init, which accounts for the program as it reaps it */
};

struct deadline deadline_after(unsigned seconds)
{
    return (struct deadline){.due = seconds ? clock_milliseconds() + seconds * INT64_C(1000) : 0};
}

int deadline_enforce(struct deadline *deadline, struct relay *relay)
{
    while (deadline->due) {
        int64_t now = clock_milliseconds();
        if (now < deadline->due)
            return (int)MIN(deadline->due - now, INT_MAX);
        if (deadline->struck == ARRAY_LENGTH(blows)) {
            kill(relay->init, SIGKILL);
            break;
        }
        const struct blow *blow = &blows[deadline->struck++];
        relay_to_group(relay, blow->signal);
        deadline->due = now + blow->grace;
    }
    return -1;
}

int64_t deadline_overdue_after(unsigned seconds)
{
    int64_t time = seconds * INT64_C(1000);
    for (size_t i = 0; seconds && i < ARRAY_LENGTH(blows); i++)
        time += blows[i].grace;
    return time;
}

#include "linux/inotify.h"

#include <sys/ioctl.h>
#include <unistd.h>

void inotify_read(int inotify, void (*take)(void *context, const struct inotify_event *event),
                  void *context)
{
    int queued = 0;
    if (inotify < 0 || ioctl(inotify, FIONREAD, &queued) < 0)
        return;
    _Alignas(struct inotify_event) char batch[16 * 1024];
    for (ssize_t size; queued > 0 && (size = read(inotify, batch, sizeof(batch))) > 0;
         queued -= (int)size) {
        for (const char *next = batch; next < batch + size;) {
            const struct inotify_event *event = (const void *)next;
            take(context, event);
            next += sizeof(*event) + event->len;
        }
    }
}

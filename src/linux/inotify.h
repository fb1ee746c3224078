/* Reading an inotify instance. */
#pragma once

#include <sys/inotify.h>

/* Takes only what is queued now, as a job could keep the queue from ever running empty. */
void inotify_read(int inotify, void (*take)(void *context, const struct inotify_event *event),
                  void *context);

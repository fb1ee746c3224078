/* Handing descriptors to other processes, and keeping them from a container. */
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"

/* Sends `data`, and with it `fd` unless that is -1. Returns -1 with errno set. */
MUST_USE int descriptor_send(int socket, const void *data, size_t length, int fd);

/* As read(2). Sets `*fd`, which the caller owns, to the descriptor that came along, or to -1. */
MUST_USE ssize_t descriptor_receive(int socket, void *data, size_t length, int *fd);

/* Connects to the Unix socket at `path`, which may be of any length, and sends `text` and `fd`. */
MUST_USE int descriptor_deliver(const char *path, const char *text, int fd, struct error *err);

/* Closes every descriptor from `from` up, except those in `keep`. */
MUST_USE int descriptors_close_from(unsigned from, const int *keep, size_t keep_count,
                                    struct error *err);

/*
 * Closes every descriptor from 3 up, except those in `keep` and those of the first `preserved` that
 * this program was started with. It knows them from its own, which are all close-on-exec.
 */
MUST_USE int descriptors_sweep(unsigned preserved, const int *keep, size_t keep_count,
                               struct error *err);

bool is_null_device(const struct stat *file);

/* Opens a standard stream again as /dev/null or /dev/console, if it is that and we own it. */
MUST_USE int descriptors_reopen_devices(struct error *err);

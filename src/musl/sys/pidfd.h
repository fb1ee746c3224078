#pragma once

#include <signal.h>

int pidfd_open(pid_t pid, unsigned flags);
int pidfd_getfd(int process, int fd, unsigned flags);
int pidfd_send_signal(int process, int signal, siginfo_t *info, unsigned flags);

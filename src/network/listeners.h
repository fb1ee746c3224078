/* The servers of a network, from the folder in /proc of a task that is in it. */
#pragma once

#include "base/subnet.h"

/* Adds the TCP ports on which a socket waits for anyone who comes to 127.0.0.1 or ::1. */
void listeners_find(const char *task, struct port_set *ports);

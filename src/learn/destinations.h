/* From what was done with sockets to the lists of [network] that allow it. */
#pragma once

#include "learn/learned.h"
#include "trace/sockets.h"

void destinations_learn(struct learned *learned, struct socket_observer *seen);

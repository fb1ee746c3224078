/* From what was done with sockets to the lists of [network] that allow it. */
#pragma once

#include "learn/lesson.h"
#include "learn/sockets.h"

void destinations_learn(struct lesson *lesson, struct socket_observer *seen);

/* Serves the connections that the gateway hands over, in one thread. */
#pragma once

#include "http/connection.h"

/* Returns once the gateway has gone, or has been sent the record that it asked for. */
void loop_run(struct interceptor *shared, int epoll, int gateway);

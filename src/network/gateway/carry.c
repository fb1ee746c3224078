/* Carries an open connection, and shows the inspector whatever may hold a name. */
#include "network/gateway/connection.h"

enum {
    /* A head is read again as it grows, so this bounds the work. */
    PARTIAL_READ_LIMIT = 4096,
    INSPECTIONS_AT_A_TIME = 16,
};

static ssize_t peek(struct gateway *gateway, int from, struct direction *direction)
{
    ssize_t length = recv(from, gateway->buffer, INSPECTION_LIMIT, MSG_PEEK);
    if (length < 0 && errno == EAGAIN)
        direction->readable = false;
    return length;
}

/* The proxy gets the host that the rules allowed, whatever the request says. */
static bool rewrite_request(struct gateway *gateway, struct connection *connection,
                            const struct inspection *found)
{
    AUTO_ARENA struct arena arena = {0};
    const char *bytes = (const char *)gateway->buffer;
    /*
     * After one request the proxy may only relay bytes, and the server could show the job the
     * password. So that is sent once, and the client is made to connect anew for its next request.
     */
    const char *login = connection->has_logged_in ? "" : connection->proxy->login;
    const char *fields = *login ? text_format(&arena, "%sConnection: close\r\n", login) : "";
    connection->has_logged_in = true;
    struct buffer head = proxy_rewrite_head(&arena, fields, route_host(&arena, &connection->route),
                                            bytes, found->head_length, &found->head);
    connection->out.allowance -= found->head_length;
    connection->route.sent += found->head_length;
    return bytes[found->head.target] == '/' && relay_insert(&connection->out, &head) &&
           recv(connection->job.fd, NULL, found->head_length, MSG_TRUNC) > 0;
}

static bool await_more(struct gateway *gateway, struct connection *connection)
{
    connection->out.readable = false;
    connection->deadline = connection->deadline ?: gateway->now + PATIENCE_MS;
    return !connection->job_has_closed && ++connection->partial_reads < PARTIAL_READ_LIMIT;
}

/* These return false if the connection is to be reset. */

static bool inspect_job(struct gateway *gateway, struct connection *connection)
{
    struct route *route = &connection->route;
    ssize_t length = peek(gateway, connection->job.fd, &connection->out);
    if (length == 0) {
        shutdown(connection->outside.fd, SHUT_WR);
        relay_end(&connection->out);
    }
    if (length <= 0)
        return length == 0 || errno == EAGAIN;

    struct inspection found =
        inspect_client(&connection->inspector, gateway->buffer, (size_t)length);
    bool rewrites = connection_rewrites_requests(gateway, connection);
    if (connection->is_intercepted && (found.problem || found.length))
        return connection_hand_over(gateway, connection, found.head.host);
    if (found.problem) {
        connection->out.allowance = PASS_ALL;
        return route_allows_unchecked(gateway, route, found.problem) && !rewrites;
    }
    if (!found.length)
        return await_more(gateway, connection);
    connection->deadline = connection->partial_reads = 0;
    connection->out.allowance = found.length;
    bool renames = *found.head.host && route->by_name && !text_equal(found.head.host, route->name);
    if (renames && !route_allows_name(gateway, route, found.head.host))
        return false;
    /* The proxy would go to that name, which may lead to an address that no name opens. */
    if (renames && rewrites && !route_name_leads_there(gateway, route)) {
        route_refuse(gateway, route, "the request was sent on a connection to another host");
        return false;
    }
    if (inspector_awaits_server(&connection->inspector))
        connection->in.allowance = 0;
    return !rewrites || !found.head_length || rewrite_request(gateway, connection, &found);
}

static bool inspect_answer(struct gateway *gateway, struct connection *connection)
{
    ssize_t length = peek(gateway, connection->outside.fd, &connection->in);
    if (length > 0 && connection->is_intercepted) {
        connection->in.readable = false;
        return true;
    }
    if (length > 0)
        inspect_server(&connection->inspector, gateway->buffer, (size_t)length);
    if (length > 0 && inspector_awaits_server(&connection->inspector))
        connection->in.readable = false;
    else if (length >= 0)
        connection->in.allowance = PASS_ALL;
    return length >= 0 || errno == EAGAIN;
}

/* The job's next bytes wait for the server's answer to its ClientHello. */
static bool is_held_back(const struct connection *connection)
{
    return inspector_awaits_server(&connection->inspector) && !connection->in.done;
}

void connection_carry(struct gateway *gateway, struct connection *connection)
{
    int job = connection->job.fd, outside = connection->outside.fd;
    bool has_more = true;
    for (int i = 0; i < INSPECTIONS_AT_A_TIME && has_more; i++) {
        enum progress in = relay_move(&connection->in, outside, job, &connection->route.received);
        enum progress out = relay_move(&connection->out, job, outside, &connection->route.sent);
        if (out == RELAY_USED_UP && is_held_back(connection))
            out = RELAY_WAITS;
        bool failed = in == RELAY_WAS_RESET || out == RELAY_WAS_RESET ||
                      (in == RELAY_USED_UP && !inspect_answer(gateway, connection)) ||
                      (out == RELAY_USED_UP && !inspect_job(gateway, connection));
        if (failed || (connection->in.done && connection->out.done)) {
            connection_close(gateway, connection, failed);
            return;
        }
        has_more = in != RELAY_WAITS || out != RELAY_WAITS;
        if (in == RELAY_HAS_MORE || out == RELAY_HAS_MORE)
            break;
    }
    if (has_more) {
        events_repeat(gateway->epoll, job);
        events_repeat(gateway->epoll, outside);
    }
}

void connection_start_carrying(struct gateway *gateway, struct connection *connection)
{
    bool rewrites = connection_rewrites_requests(gateway, connection);
    connection->state = CARRYING;
    connection->deadline = 0;
    /* An HTTP/2 server speaks first, and the interceptor must hear that. */
    connection->in.allowance = connection->is_intercepted ? 0 : PASS_ALL;
    connection->out.allowance =
        connection->route.by_name || rewrites || connection->is_intercepted ? 0 : PASS_ALL;
    connection->inspector.state = rewrites ? AT_REQUEST : AT_START;
    /* After a declined Upgrade, the proxy would read a line of text, such as "get URL". */
    connection->inspector.line.is_suspect = rewrites;
    connection_carry(gateway, connection);
}

/* Both sides of a connection under HTTP rules: the job's bytes and the server's, in turns. */
#include "fuzz.h"
#include "http/request.h"
#include "network/inspector.h"

#define SECRET "s3cret"
#define TURN "\xff\xfe"

static struct interceptor *make_interceptor(void)
{
    static char *const args[] = {"{\"audit\": true}",
                                 "[{\"http\": {\"ports\": [80], \"allow\": [\"GET a/b/*\"], "
                                 "\"deny\": [\"* */admin/*\"], \"auth\": [\"GET a query:k x\", "
                                 "\"* a bearer x\"]}}]",
                                 NULL};
    struct interceptor *shared = ARENA_NEW(arena, struct interceptor);
    REQUIRE(settings_parse(arena, args, &shared->settings, err) == 0);
    VECTOR_FOREACH (rule, &shared->settings.layers.items[0].http.auth)
        secrets_add(arena, &shared->secrets, rule, SECRET);
    return shared;
}

/* A second reader must find in what the server got only requests for the host, and none denied. */
static void check_requests(const struct queue *sent)
{
    struct inspector inspector = {.state = AT_REQUEST};
    for (size_t at = 0; at < queue_length(sent) && !inspector.leaves_http;) {
        const char *bytes = queue_front(sent) + at;
        struct inspection found =
            inspect_client(&inspector, (const uint8_t *)bytes, queue_length(sent) - at);
        REQUIRE(found.length && !found.problem);
        if (found.head_length) {
            const char *path = text_copy(arena, found.head.path.at, found.head.path.length);
            REQUIRE(text_equal(found.head.host, "a"));
            REQUIRE(!text_matches_any(strsep(&(char *){(char *)path}, "?"),
                                      "/admin /admin/* */../* *//*"));
        }
        at += found.length;
    }
}

static void take_turns(struct http_connection *connection, const char *input, size_t length,
                       bool *job_knows)
{
    struct buffer from_job = {0};
    bool is_job = true;
    for (const char *at = input, *end = input + length; at < end && !connection->is_done;
         is_job = !is_job) {
        const char *turn = memmem(at, (size_t)(end - at), TURN, strlen(TURN)) ?: end;
        queue_add(is_job ? &connection->job.in : &connection->server.in, at, (size_t)(turn - at));
        buffer_add(arena, &from_job, at, is_job ? (size_t)(turn - at) : 0);
        if (turn == at)
            connection->version->release(connection);
        connection->version->advance(connection);
        at = turn + (turn < end ? strlen(TURN) : 0);
    }
    *job_knows = from_job.length && memmem(from_job.data, from_job.length, SECRET, strlen(SECRET));
}

void fuzz(char *input, size_t length)
{
    struct interceptor *shared = make_interceptor();
    struct http_connection connection = {
        .shared = shared,
        .is = {"a", subnet_of_text("192.0.2.1"), HTTP_PORT, .name_leads_there = true},
        .version = text_after(input, "PRI ") ? &http2 : &http1,
        .masked = length % 4 ? &shared->secrets : NULL,
        .server_is_verified = true,
    };
    struct peer *job = &connection.job, *server = &connection.server;
    bool job_knows = false;
    connection.version->start(&connection);
    take_turns(&connection, input, length, &job_knows);
    (length % 2 ? job : server)->ended = true;
    if (!connection.is_done)
        connection.version->advance(&connection);
    connection.version->end(&connection);

    if (connection.version == &http1) {
        check_requests(&server->out);
        REQUIRE(!connection.masked || job_knows ||
                !memmem(queue_front(&job->out), queue_length(&job->out), SECRET, strlen(SECRET)));
    }
    struct queue *const queues[] = {&job->in, &job->out, &server->in, &server->out};
    for (size_t i = 0; i < ARRAY_LENGTH(queues); i++)
        queue_clear(queues[i]);
    REQUIRE(queues_memory() == 0);
    arena_free(&shared->record.arena);
}

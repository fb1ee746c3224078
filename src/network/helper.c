#include "network/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/json_text.h"
#include "network/client.h"
#include "network/gateway/start.h"
#include "network/interceptor.h"
#include "network/lookup.h"

enum {
    FOLLOW_PERIOD_MS = 100,
};

static int record_ports(struct helper *helper, struct error *err)
{
    if (helper->record_folder < 0)
        return 0;
    AUTO_ARENA struct arena arena = {0};
    struct json *record = json_object(&arena);
    json_add(record, "ports", ports_to_json(&arena, &helper->ports));
    const char *text = json_format(&arena, record, JSON_INDENTED);
    return file_replace(helper->record_folder, NETWORK_PORTS, 0600, text, strlen(text), err);
}

static int open_record(struct helper *helper, struct error *err)
{
    const char *folder = helper->settings.record;
    helper->record_folder = helper->record = -1;
    if (!folder)
        return 0;
    helper->record_folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    helper->record =
        openat(helper->record_folder, NETWORK_RECORD, O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    if (helper->record < 0 || flock(helper->record, LOCK_EX) < 0)
        return error_errno(err, "lock %s/" NETWORK_RECORD, folder);
    return 0;
}

static void ask_to_show_ca(const struct helper *helper)
{
    if (helper->interceptor >= 0)
        message_send(helper->interceptor, INTERCEPTOR_SHOW_CA, NO_PAYLOAD, helper->sandbox.member);
}

static int await_interceptor(const struct helper *helper, struct error *err)
{
    if (helper->interceptor >= 0 &&
        message_expect(helper->interceptor, INTERCEPTOR_READY,
                       "sandlock-http did not start; it needs libssl and libnghttp2", err) < 0)
        return -1;
    return 0;
}

int helper_show_pods_ca(const struct helper *helper, struct error *err)
{
    ask_to_show_ca(helper);
    return await_interceptor(helper, err);
}

int helper_set_up(struct helper *helper, struct error *err)
{
    const struct settings *settings = &helper->settings;
    ask_to_show_ca(helper);
    if (sandbox_join_user_namespace(&helper->sandbox, err) < 0 ||
        capture_open(&helper->capture, &helper->sandbox, settings, err) < 0 ||
        ports_open(&helper->ports, &helper->sandbox, settings, err) < 0 ||
        open_record(helper, err) < 0 || await_interceptor(helper, err) < 0)
        return -1;
    return helper->ports.forwards.count ? record_ports(helper, err) : 0;
}

/* A job's launcher has the record. For any other container there is only its standard error. */
static void tell(const struct helper *helper, const char *text)
{
    AUTO_CLOSE int stream =
        helper->settings.record ? -1 : pidfd_getfd(helper->sandbox.process, STDERR_FILENO, 0);
    if (stream >= 0)
        dprintf(stream, PACKAGE_NAME ": %s\n", text);
}

struct socket_order {
    int family, made;
};

static int make_socket(void *context, struct error *err)
{
    struct socket_order *order = context;
    order->made = capture_passing_socket(order->family == AF_INET ? AF_INET : AF_INET6,
                                         SOCK_STREAM | SOCK_NONBLOCK);
    return order->made < 0 ? error_errno(err, "open a socket") : 0;
}

static int list_host_addresses(void)
{
    AUTO_ARENA struct arena arena = {0};
    subnet_list list = {0};
    struct error unlisted;
    AUTO_CLOSE int file = memfd_create("addresses", MFD_CLOEXEC);
    if (file < 0 || host_addresses_list(&arena, &list, &unlisted) < 0 ||
        pwrite(file, list.items, list.count * sizeof(*list.items), 0) < 0)
        return -1;
    return take_fd(&file);
}

static int provide(const struct helper *helper, enum request_kind kind,
                   const struct request *request)
{
    struct socket_order order = {request->family, -1};
    struct error failure;
    if (kind == ASK_SOCKET)
        return sandbox_run(&helper->sandbox, make_socket, &order, &failure) < 0 ? -1 : order.made;
    if (kind == ASK_HOST_ADDRESSES)
        return list_host_addresses();
    const struct settings *settings = &helper->settings;
    const char *path = kind == ASK_HOSTS_FILE ? settings->hosts_file : settings->resolver_file;
    return open(path ?: "", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Returns false once the gateway has gone. */
static bool answer(struct helper *helper)
{
    struct request request;
    struct error gone;
    AUTO_CLOSE int given = -1;
    int kind = message_receive(helper->gateway.channel, PAYLOAD(&request), &given, "", &gone);
    if (kind == ASK_LOOKUP) {
        lookup_start(&helper->sandbox, helper->settings.resolver_file, &request.question,
                     take_fd(&given));
    } else if (kind == TELL_OUT_OF_DESCRIPTORS || kind == TELL_INTERCEPTOR_DIED) {
        tell(helper, kind == TELL_OUT_OF_DESCRIPTORS ? OUT_OF_DESCRIPTORS : INTERCEPTOR_DIED);
    } else if (kind >= 0) {
        AUTO_CLOSE int fd = provide(helper, (enum request_kind)kind, &request);
        message_send(helper->gateway.channel, kind, NO_PAYLOAD, fd);
    }
    return kind >= 0;
}

static int start_gateway(struct helper *helper, struct error *err)
{
    AUTO_CLOSE int arrivals = -1;
    if (channel_open(&helper->arrivals, &arrivals, err) < 0)
        return -1;
    /* The gateway may be waiting for an answer of ours, so we must never wait for it. */
    fcntl(helper->arrivals, F_SETFL, O_NONBLOCK);
    const struct gateway_setup setup = {&helper->settings,       &helper->proxies, helper->capture,
                                        helper->sandbox.process, arrivals,         helper->record,
                                        helper->interceptor};
    int result = gateway_start(&setup, &helper->gateway, err);
    capture_close(&helper->capture);
    close_fd(&helper->interceptor);
    return result;
}

static void serve(struct helper *helper)
{
    struct ports *ports = &helper->ports;
    struct pollfd sources[] = {
        {helper->gateway.channel, POLLIN, 0},
        {ports->clients, POLLIN, 0},
        {helper->sandbox.process, POLLIN, 0},
    };
    for (int64_t followed = 0;;) {
        struct error ignored; /* There is nobody to tell. */
        poll(sources, ARRAY_LENGTH(sources), ports->follows ? FOLLOW_PERIOD_MS : -1);
        if (sources[0].revents && !answer(helper))
            return;
        if (sources[1].revents)
            ports_accept(ports, helper->arrivals);
        if (sources[2].revents) {
            ports_close(ports);
            close_fd(&helper->record);
            sources[2].fd = -1;
        }
        if (!ports->follows || clock_milliseconds() - followed < FOLLOW_PERIOD_MS)
            continue;
        followed = clock_milliseconds();
        if (ports_follow(ports))
            record_ports(helper, &ignored);
    }
}

void helper_serve(struct helper *helper)
{
    struct error failure;
    int status = 0;
    if (start_gateway(helper, &failure) < 0) {
        tell(helper, failure.message);
        return;
    }
    serve(helper);
    ports_close(&helper->ports);
    close_fd(&helper->record);
    if (waitpid(helper->gateway.pid, &status, 0) < 0 || status != 0)
        tell(helper, GATEWAY_DIED);
}

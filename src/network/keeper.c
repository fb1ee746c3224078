#include "network/keeper.h"

#include <poll.h>

#include "base/clock.h"
#include "network/addresses.h"
#include "network/listeners.h"
#include "network/record.h"
#include "network/stream.h"

enum {
    FOLLOW_PERIOD_MS = 100,
    REFRESH_PERIOD_MS = 5000,
    REFRESH_SHARE = 20, /* with many names or a slow resolver, one part in this is spent asking */
    DRAIN_LIMIT_MS = 5000,
};

static int start_pasta(struct keeper *keeper, struct error *err)
{
    if (!settings_need_pasta(&keeper->settings))
        return 0;
    return pasta_start(&keeper->arena, &keeper->settings, &keeper->sandbox, &keeper->pasta, err);
}

static int join_owner(struct keeper *keeper, struct error *err)
{
    return sandbox_join_owner(&keeper->sandbox, err);
}

static int resolve_names(struct keeper *keeper, struct error *err)
{
    names_collect(&keeper->names, &keeper->settings);
    return names_resolve(&keeper->names, err);
}

static int open_ports(struct keeper *keeper, struct error *err)
{
    return ports_open(&keeper->ports, &keeper->sandbox, &keeper->settings, err);
}

static int add_addresses(struct keeper *keeper, struct error *err)
{
    keeper->address_changes = addresses_watch_host(err);
    if (keeper->address_changes < 0 ||
        filter_open(&keeper->filter, &keeper->sandbox, &keeper->settings, err) < 0)
        return -1;
    addresses_add_rules(&keeper->filter, &keeper->settings);
    return addresses_guard_host(&keeper->filter, &keeper->host_addresses, err);
}

/* An engine's resolvers are as a rule at guarded addresses. It may not have chosen them yet. */
static void admit_engine_resolvers(struct keeper *keeper)
{
    struct arena *arena = &keeper->arena;
    subnet_list servers = resolver_file_read(arena, keeper->settings.nameservers).nameservers;
    bool wide = settings_allow_dns(&keeper->settings, &(subnet_list){0});
    if (!settings_allow_dns(&keeper->settings, &servers))
        filter_close_engine_resolver(&keeper->filter);
    if (!wide)
        return;

    struct network_rule rule = {.protocols = PROTOCOL_TCP | PROTOCOL_UDP};
    VECTOR_PUSH(arena, &rule.ports, DNS_PORT);
    if (!servers.count)
        VECTOR_PUSH(arena, &servers, (struct subnet){0});
    VECTOR_FOREACH (server, &servers)
        filter_add(&keeper->filter, TIER_NAMED, server, &rule);
}

static int provide_dns(struct keeper *keeper, struct error *err)
{
    const struct settings *settings = &keeper->settings;
    if (!settings->connects)
        admit_engine_resolvers(keeper);
    if (!settings->resolver)
        return 0;

    struct arena *arena = &keeper->arena;
    struct resolver_file host = resolver_file_read(arena, "/etc/resolv.conf");
    keeper->dns.forwards = settings_allow_dns(settings, &host.nameservers);
    const char *text = dns_start(arena, &keeper->dns, &keeper->sandbox, &host, err);
    struct cover file;
    if (!text ||
        cover_mount(arena, &keeper->sandbox, settings->root, settings->resolver, &file, err) < 0)
        return -1;
    return cover_write(&file, text, err);
}

static int load_filter_and_names(struct keeper *keeper, struct error *err)
{
    const struct settings *settings = &keeper->settings;
    if (settings->hosts && cover_mount(&keeper->arena, &keeper->sandbox, settings->root,
                                       settings->hosts, &keeper->names.hosts, err) < 0)
        return -1;
    return names_pin(&keeper->names, &keeper->filter, err);
}

static int await_pasta(struct keeper *keeper, struct error *err)
{
    return pasta_await(&keeper->arena, &keeper->pasta, err);
}

/* A failure changes nothing, and the next round tries again. */
static void *refresh_names(void *context)
{
    struct keeper *keeper = context;
    for (int64_t took = 0;;) {
        poll(NULL, 0, (int)(REFRESH_PERIOD_MS + took * REFRESH_SHARE));
        struct error passing;
        int64_t start = clock_milliseconds();
        bool complete = names_resolve(&keeper->names, &passing) == 0;
        pthread_mutex_lock(&keeper->lock);
        complete &= names_pin(&keeper->names, &keeper->filter, &passing) == 0;
        pthread_mutex_unlock(&keeper->lock);
        took = complete ? clock_milliseconds() - start : 0;
    }
    return NULL;
}

static int follow_names(struct keeper *keeper, struct error *err)
{
    if (keeper->names.all.count && thread_start(refresh_names, keeper) < 0)
        return error_errno(err, "start a thread");
    return 0;
}

static int (*const steps[])(struct keeper *keeper, struct error *err) = {
    record_open,
    start_pasta, /* the slowest, so the rest is done meanwhile */
    join_owner,  /* before there is a second thread */
    resolve_names,
    open_ports,
    add_addresses,
    provide_dns,
    load_filter_and_names, /* sends what the last two have added */
    record_update,         /* with the ports */
    await_pasta,
    follow_names, /* last: from here on the filter needs the lock */
};

int keeper_set_up(struct keeper *keeper, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        if (steps[i](keeper, err) < 0) {
            pasta_stop(&keeper->pasta);
            return -1;
        }
    }
    return 0;
}

static int guard_new_addresses(struct keeper *keeper, struct error *err)
{
    while (recv(keeper->address_changes, NULL, 0, MSG_DONTWAIT) >= 0) {
    }
    pthread_mutex_lock(&keeper->lock);
    int result = addresses_guard_host(&keeper->filter, &keeper->host_addresses, err);
    if (result == 0)
        result = filter_commit(&keeper->filter, err);
    pthread_mutex_unlock(&keeper->lock);
    return result;
}

static void serve_until_end(struct keeper *keeper)
{
    struct ports *ports = &keeper->ports;
    bool follows = ports->follows[SIDE_HOST] || ports->follows[SIDE_JOB];
    struct pollfd sources[] = {
        {keeper->sandbox.process, POLLIN, 0},
        {ports->arrivals, POLLIN, 0},
        {keeper->address_changes, POLLIN, 0},
    };
    for (int64_t followed = 0; !sources[0].revents;) {
        struct error unheard; /* There is nobody to tell. */
        poll(sources, ARRAY_LENGTH(sources), follows ? FOLLOW_PERIOD_MS : -1);
        if (sources[1].revents)
            ports_accept(ports);
        /* Rather no network than one through which the host can be reached. */
        if (sources[2].revents && guard_new_addresses(keeper, &unheard) < 0)
            pasta_stop(&keeper->pasta);
        if (!follows || clock_milliseconds() - followed < FOLLOW_PERIOD_MS)
            continue;
        followed = clock_milliseconds();
        if (ports_follow(ports))
            record_update(keeper, &unheard);
    }
}

/* On a host, the kernel delivers what a program wrote just before it exited. */
static int drain(void *context, struct error *err)
{
    (void)err;
    const struct keeper *keeper = context;
    for (int64_t start = clock_milliseconds(); clock_milliseconds() - start < DRAIN_LIMIT_MS;
         poll(NULL, 0, 1)) {
        unsigned our_own = stream_count_open() + (keeper->settings.resolver ? 1 : 0);
        if (!stream_count_draining() && listeners_count_busy("/proc/thread-self") <= our_own)
            break;
    }
    return 0;
}

void keeper_serve(struct keeper *keeper)
{
    serve_until_end(keeper);
    struct error unheard;
    pthread_mutex_lock(&keeper->lock);
    record_finish(keeper, &unheard);
    ports_close(&keeper->ports);
    if (keeper->settings.connects && sandbox_visit(&keeper->sandbox, drain, keeper, &unheard) < 0)
        poll(NULL, 0, DRAIN_LIMIT_MS);
    pasta_stop(&keeper->pasta);
}

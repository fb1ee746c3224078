#include "network/daemon.h"

#include <poll.h>

#include "base/clock.h"
#include "network/addresses.h"
#include "network/listeners.h"
#include "network/nftables.h"
#include "network/record.h"
#include "network/stream.h"

enum {
    FOLLOW_PERIOD_MS = 100,
    REFRESH_PERIOD_MS = 5000,
    REFRESH_BACKOFF = 20, /* the pause grows by so many times what the last lookups took */
    DRAIN_LIMIT_MS = 5000,
};

static int record_ports(struct daemon *daemon, struct error *err)
{
    return daemon->settings.record ? record_write(daemon->record_folder, &daemon->ports, NULL, err)
                                   : 0;
}

static int add_addresses(struct daemon *daemon, struct error *err)
{
    daemon->address_changes = addresses_watch_host(err);
    if (daemon->address_changes < 0 || nftables_open(&daemon->firewall, &daemon->sandbox, err) < 0)
        return -1;
    firewall_init(&daemon->firewall, daemon->sandbox.id, &daemon->settings);
    addresses_add_rules(&daemon->firewall, &daemon->settings);
    return addresses_guard_host(&daemon->firewall, &daemon->host_addresses, err);
}

/*
 * An engine's resolvers are usually at guarded addresses, so a wide rule needs an exception for
 * them. If the engine has not chosen them yet, the exception is for port 53 of any address.
 */
static void admit_engine_resolvers(struct daemon *daemon)
{
    struct arena *arena = &daemon->arena;
    subnet_list servers = resolver_file_read(arena, daemon->settings.nameservers).nameservers;
    bool wide = settings_allow_dns(&daemon->settings, &(subnet_list){0});
    if (!settings_allow_dns(&daemon->settings, &servers))
        firewall_close_engine_resolver(&daemon->firewall);
    if (!wide)
        return;

    struct network_rule rule = {.protocols = PROTOCOL_TCP | PROTOCOL_UDP};
    VECTOR_PUSH(arena, &rule.ports, DNS_PORT);
    if (!servers.count)
        VECTOR_PUSH(arena, &servers, (struct subnet){0});
    VECTOR_FOREACH (server, &servers)
        firewall_add(&daemon->firewall, TIER_NAMED, server, &rule);
}

static int provide_dns(struct daemon *daemon, struct error *err)
{
    const struct settings *settings = &daemon->settings;
    if (!settings->connects)
        admit_engine_resolvers(daemon);
    if (!settings->resolver)
        return 0;

    struct arena *arena = &daemon->arena;
    struct resolver_file host = resolver_file_read(arena, "/etc/resolv.conf");
    daemon->resolver.forwards = settings_allow_dns(settings, &host.nameservers);
    const char *text = resolver_start(arena, &daemon->resolver, &daemon->sandbox, &host, err);
    struct override file;
    if (!text ||
        override_mount(arena, &daemon->sandbox, settings->root, settings->resolver, &file, err) < 0)
        return -1;
    return override_write(&file, text, err);
}

/* Loads the firewall before it writes /etc/hosts, so that no address listed there is blocked. */
static int publish_names(struct daemon *daemon, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer lines = names_allow(&arena, &daemon->names, &daemon->firewall);
    if (nftables_commit(&daemon->firewall, err) < 0)
        return -1;
    return daemon->names.all.count ? names_write_hosts(&arena, &daemon->names, &lines, err) : 0;
}

/* The thread that resolves the names again. After a failure, the next round tries again. */
static void *refresh_names(void *context)
{
    struct daemon *daemon = context;
    for (int64_t took = 0;;) {
        poll(NULL, 0, (int)(REFRESH_PERIOD_MS + took * REFRESH_BACKOFF));
        struct error ignored;
        int64_t start = clock_milliseconds();
        bool complete = names_resolve(&daemon->names, &ignored) == 0;
        pthread_mutex_lock(&daemon->lock);
        complete &= publish_names(daemon, &ignored) == 0;
        pthread_mutex_unlock(&daemon->lock);
        took = complete ? clock_milliseconds() - start : 0;
    }
    return NULL;
}

static int set_up(struct daemon *daemon, struct error *err)
{
    struct arena *arena = &daemon->arena;
    const struct settings *settings = &daemon->settings;
    const struct sandbox *sandbox = &daemon->sandbox;
    if (settings->record && (daemon->record_folder = record_open(settings->record, err)) < 0)
        return -1;
    /* pasta is the slowest, so the rest is done while it starts. */
    if (settings_need_pasta(settings) &&
        pasta_start(arena, settings, sandbox, &daemon->pasta, err) < 0)
        return -1;
    /* Before there is a second thread. */
    if (sandbox_join_user_namespace(sandbox, err) < 0)
        return -1;
    names_collect(&daemon->names, settings);
    if (names_resolve(&daemon->names, err) < 0 ||
        ports_open(&daemon->ports, sandbox, settings, err) < 0 || add_addresses(daemon, err) < 0 ||
        provide_dns(daemon, err) < 0)
        return -1;
    if (settings->hosts && override_mount(arena, sandbox, settings->root, settings->hosts,
                                          &daemon->names.hosts, err) < 0)
        return -1;
    /* publish_names loads the whole firewall, names or not. */
    if (publish_names(daemon, err) < 0 || record_ports(daemon, err) < 0 ||
        pasta_await(arena, &daemon->pasta, err) < 0)
        return -1;
    /* Last: from here on the firewall needs the lock. */
    if (daemon->names.all.count && thread_start(refresh_names, daemon) < 0)
        return error_errno(err, "start a thread");
    return 0;
}

int daemon_set_up(struct daemon *daemon, struct error *err)
{
    int result = set_up(daemon, err);
    if (result < 0)
        pasta_stop(&daemon->pasta);
    return result;
}

static int guard_new_addresses(struct daemon *daemon, struct error *err)
{
    while (recv(daemon->address_changes, NULL, 0, MSG_DONTWAIT) >= 0) {
    }
    pthread_mutex_lock(&daemon->lock);
    int result = addresses_guard_host(&daemon->firewall, &daemon->host_addresses, err);
    if (result == 0)
        result = nftables_commit(&daemon->firewall, err);
    pthread_mutex_unlock(&daemon->lock);
    return result;
}

static void serve_until_end(struct daemon *daemon)
{
    struct ports *ports = &daemon->ports;
    bool follows = ports->follows[SIDE_HOST] || ports->follows[SIDE_JOB];
    struct pollfd sources[] = {
        {daemon->sandbox.process, POLLIN, 0},
        {ports->arrivals, POLLIN, 0},
        {daemon->address_changes, POLLIN, 0},
    };
    for (int64_t followed = 0; !sources[0].revents;) {
        struct error ignored; /* There is nobody to tell. */
        poll(sources, ARRAY_LENGTH(sources), follows ? FOLLOW_PERIOD_MS : -1);
        if (sources[1].revents)
            ports_accept(ports);
        /* If the host's new address cannot be closed to the job, cut the job off. */
        if (sources[2].revents && guard_new_addresses(daemon, &ignored) < 0)
            pasta_stop(&daemon->pasta);
        if (!follows || clock_milliseconds() - followed < FOLLOW_PERIOD_MS)
            continue;
        followed = clock_milliseconds();
        if (ports_follow(ports))
            record_ports(daemon, &ignored);
    }
}

/* Waits until what the job wrote just before it exited has gone out, as it would on the host. */
static int drain(void *context, struct error *err)
{
    (void)err;
    const struct daemon *daemon = context;
    for (int64_t start = clock_milliseconds(); clock_milliseconds() - start < DRAIN_LIMIT_MS;
         poll(NULL, 0, 1)) {
        unsigned our_own = stream_count_open() + (daemon->settings.resolver ? 1 : 0);
        if (!stream_count_draining() && listeners_count_busy("/proc/thread-self") <= our_own)
            break;
    }
    return 0;
}

void daemon_serve(struct daemon *daemon)
{
    serve_until_end(daemon);
    struct error ignored;
    pthread_mutex_lock(&daemon->lock);
    endpoint_list blocked = {0};
    if (daemon->settings.record &&
        nftables_list_blocked(&daemon->firewall, &blocked, &ignored) == 0)
        record_write(daemon->record_folder, &daemon->ports,
                     record_blocked(&daemon->arena, &daemon->settings.deny, &daemon->names,
                                    &daemon->resolver, &blocked),
                     &ignored);
    ports_close(&daemon->ports);
    if (daemon->settings.connects && sandbox_run(&daemon->sandbox, drain, daemon, &ignored) < 0)
        poll(NULL, 0, DRAIN_LIMIT_MS);
    pasta_stop(&daemon->pasta);
}

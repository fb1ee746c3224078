/*
 * sandlock-network: the createRuntime hook that enforces a profile's [network] rules. It is linked
 * dynamically, for the host's name services. The hook sets the network up, and leaves the helper
 * behind.
 */
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/path.h"
#include "linux/channel.h"
#include "linux/descriptors.h"
#include "linux/pid.h"
#include "linux/signals.h"
#include "network/confine.h"
#include "network/control_socket.h"
#include "network/helper.h"
#include "network/interceptor.h"
#include "network/lookup.h"
#include "network/pod.h"
#include "network/pod_parent.h"
#include "translate/translate.h"

enum {
    NETWORK_READY = 1,
};

/* A job's pings go through a socket of the host's. */
static int check_rules(struct helper *helper, struct error *err)
{
    const struct settings *settings = &helper->settings;
    bool pings = false;
    VECTOR_FOREACH (rule, &settings->layers.items[0].allow)
        pings |= rule->protocols == PROTOCOL_ICMP && !settings->engine;
    AUTO_CLOSE int ping = pings ? socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_ICMP) : -1;
    if (pings && ping < 0)
        return error_set(err, "network.allow: icmp:// needs your group in the host's sysctl "
                              "net.ipv4.ping_group_range; add it there, or remove the rule");
    if (settings_reach_out(settings) &&
        proxies_read(&helper->arena, environ, &helper->proxies, err) < 0)
        return -1;
    /* The gateway is a fork of this process, and is to have none of the caller's secrets. */
    return environment_wipe();
}

/* A name that is down stops no job, so this only warns. */
static void check_names(struct helper *helper)
{
    struct map seen = {0};
    VECTOR_FOREACH (rule, &helper->settings.layers.items[0].allow) {
        const char *name = rule->name;
        subnet_list addresses = {0};
        if (!name || *name == '*' || proxies_choose(&helper->proxies, name, 0) ||
            !map_add(&helper->arena, &seen, name))
            continue;
        int code = lookup_on_host(&helper->arena, name, &addresses);
        if (code)
            printf("network.allow: %s does not resolve on this host: %s\n", name,
                   gai_strerror(code));
        else if (addresses.count == 1 && address_is_special(addresses.items))
            printf("network.allow: %s resolves to %s, which no name opens; allow that itself\n",
                   name, subnet_address(&helper->arena, addresses.items));
    }
}

/* Daemonizes: a runtime waits for its hook's output to close, and a terminal signals groups. */
static void detach(void)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    setsid();
    (void)!chdir("/");
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
}

static int set_up(struct helper *helper, pid_t member, struct error *err)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    umask(0022);
    if (sandbox_open(&helper->arena, &helper->sandbox, member, err) < 0)
        return -1;
    return helper_set_up(helper, err);
}

/* Sets the network up for the hook that connects to `listener`, and tells it how that went. */
static bool set_up_for_peer(struct helper *helper, int listener)
{
    struct error err = {0};
    pid_t member = 0;
    AUTO_CLOSE int channel =
        control_socket_accept(&helper->arena, &helper->sandbox, listener, &member, &err);
    if (channel >= 0 && set_up(helper, member, &err) == 0)
        return message_send(channel, NETWORK_READY, NO_PAYLOAD, -1) == 0;
    message_send_failure(channel, &err);
    return false;
}

static int start_helper(struct helper *helper, char *const *rules, struct error *err)
{
    struct sandbox *sandbox = &helper->sandbox;
    const struct settings *settings = &helper->settings;
    pid_t watched = settings->pod_process ?: sandbox->pid;
    sandbox->process = pidfd_open(watched, 0);
    if (sandbox->process < 0)
        return error_errno(err, "watch the container's process %d", watched);
    int listener = -1;
    if ((helper->settings.control == CONTROL_LISTEN ? listener = control_socket_listen(sandbox, err)
                                                    : set_up(helper, sandbox->pid, err)) < 0)
        return -1;
    if (settings->pod_folder && pod_note_gateway(&helper->arena, settings, rules, err) < 0)
        return -1;
    close_fd(&helper->pod_lock);
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? error_errno(err, "start the network helper") : 0;
    detach();
    if (listener < 0 || set_up_for_peer(helper, listener))
        helper_serve(helper);
    if (pidfd_has_ended(sandbox->process, 0))
        pod_forget_gateway(settings);
    _exit(0);
}

/* It takes what it needs of the descriptors that we inherited, which are then closed. */
static int start_interceptor(struct helper *helper, char *const *args, struct error *err)
{
    if (settings_intercept(&helper->settings, 0) && !helper->settings.check &&
        (helper->interceptor = interceptor_start(&helper->arena, args, err)) < 0)
        return -1;
    const int keep[] = {helper->interceptor, helper->pod_lock};
    return descriptors_close_from(STDERR_FILENO + 1, keep, ARRAY_LENGTH(keep), err);
}

/* Returns the exit status, or -1. */
static int run(struct helper *helper, char *const *args, struct error *err)
{
    const struct settings *settings = &helper->settings;
    if (settings_parse(&helper->arena, args, &helper->settings, err) < 0)
        return -1;
    AUTO_CLOSE int parent = settings->pod_folder ? pod_parent_connect(settings->pod_folder) : -1;
    if (parent >= 0)
        return pod_parent_run_hook(parent, settings->pod_folder, args, err);
    int has_gateway = settings->pod_folder ? pod_find_gateway(&helper->arena, settings, args + 1,
                                                              &helper->pod_lock, err)
                                           : 0;
    if (has_gateway < 0 || start_interceptor(helper, args, err) < 0)
        return -1;
    if (settings->control != CONTROL_CONNECT && check_rules(helper, err) < 0)
        return -1;
    if (settings->check) {
        if (!settings->engine)
            check_names(helper);
        return 0;
    }
    if (sandbox_read_state(&helper->arena, &helper->sandbox, err) < 0)
        return -1;
    if (has_gateway)
        return sandbox_open(&helper->arena, &helper->sandbox, helper->sandbox.pid, err) < 0
                   ? -1
                   : helper_show_pods_ca(helper, err);
    if (settings->control != CONTROL_CONNECT)
        return start_helper(helper, args + 1, err) < 0 && !settings->optional ? -1 : 0;
    AUTO_CLOSE int channel = control_socket_connect(&helper->sandbox, err);
    return channel < 0 || message_expect(channel, NETWORK_READY, "the network helper died", err) < 0
               ? -1
               : 0;
}

/* crun discards a hook's output, so there errors go to the container's stderr, or to a file. */
static int error_stream(struct arena *arena, const struct sandbox *sandbox)
{
    struct stat ours;
    struct stat null;
    if (!sandbox->bundle || fstat(STDERR_FILENO, &ours) < 0 || stat("/dev/null", &null) < 0 ||
        ours.st_rdev != null.st_rdev)
        return STDERR_FILENO;
    int stream = pidfd_getfd(sandbox->process, STDERR_FILENO, 0);
    if (stream >= 0)
        return stream;
    return open(path_join(arena, sandbox->bundle, "network.log"),
                O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0644);
}

int main(int argc, char **argv)
{
    static struct helper helper = {.sandbox.process = -1, .interceptor = -1, .pod_lock = -1};
    struct error err = {0};
    int status = run(&helper, argv + (argc > 0), &err);
    if (status >= 0)
        return status;
    /* A runtime that shows a hook's output says whose it is. */
    int stream = error_stream(&helper.arena, &helper.sandbox);
    dprintf(stream, "%s%s\n", stream == STDERR_FILENO ? "" : NETWORK_HELPER ": ",
            text_printable(&helper.arena, err.message));
    return 1;
}

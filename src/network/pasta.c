#include "network/pasta.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/trusted_path.h"
#include "linux/signals.h"
#include "network/listeners.h"

/*
 * The job gets addresses that are nobody's (RFC 7335, RFC 4193), not the host's, so that a rule can
 * name the host. The defaults would show it the host's loopback, and the network its ports.
 * The namespaces go in the standard streams: pasta may close other descriptors, and Debian's
 * AppArmor profile for it denies /proc/PID/ns.
 */
static const char fixed_arguments[] =
    "pasta --foreground --quiet --pid /proc/self/fd/2 --netns /proc/self/fd/0 "
    "--no-netns-quit --config-net --ns-ifname eth0 --mac-addr 02:73:6c:6f:63:6b --no-dhcp "
    "--no-dhcpv6 --no-map-gw --address 192.0.0.2 --netmask 29 --gateway 192.0.0.1 "
    "--tcp-ports none --udp-ports none --tcp-ns none";

static const char *const places[] = {"/usr/local/bin/pasta", "/usr/bin/pasta"};

static int check_tun(struct error *err)
{
    if (access("/dev/net/tun", R_OK | W_OK) == 0)
        return 0;
    error_errno(err, "network rules need /dev/net/tun");
    return error_advise(err, "load the tun module and give the device mode 0666, or in a "
                             "container, pass it in with --device");
}

const char *pasta_program_find(struct arena *arena, struct error *err)
{
    /* In a user namespace, root's files seem to be another's. */
    struct stat system = {0};
    stat("/usr", &system);
    const struct trust trust = {.root = system.st_uid, .user = system.st_uid};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        if (access(places[i], X_OK) < 0)
            continue;
        AUTO_CLOSE int program = trusted_path_open(arena, places[i], O_PATH, &trust, err);
        return program < 0 || check_tun(err) < 0 ? NULL : places[i];
    }
    error_set(err, "network rules need pasta, which is not in /usr/bin or /usr/local/bin; install "
                   "the package passt");
    return NULL;
}

static int check_ping(const struct settings *settings, struct error *err)
{
    VECTOR_FOREACH (each, &settings->allow) {
        if (each->rule.protocols != PROTOCOL_ICMP)
            continue;
        AUTO_CLOSE int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_ICMP);
        if (probe < 0)
            return error_set(err,
                             "%s: this host does not let the group %u ping; add it to the sysctl "
                             "net.ipv4.ping_group_range, or remove the rule",
                             each->place, getegid());
        break;
    }
    return 0;
}

const char *pasta_find(struct arena *arena, const struct settings *settings, struct error *err)
{
    const char *program = pasta_program_find(arena, err);
    return program && check_ping(settings, err) == 0 ? program : NULL;
}

/*
 * NULL unless the host has IPv6 beyond its links. pasta turns IPv6 off if the interface that it is
 * given has no link-local address, as a tunnel may not, so any interface that has one is better.
 */
static const char *ipv6_interface(struct arena *arena)
{
    const char *global = NULL;
    const char *link_local = NULL;
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) < 0)
        return NULL;
    for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
        const struct sockaddr_in6 *address = (const struct sockaddr_in6 *)each->ifa_addr;
        if (!address || address->sin6_family != AF_INET6 ||
            (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
            continue;
        if (!address->sin6_scope_id)
            global = global ?: text_duplicate(arena, each->ifa_name);
        else if (!link_local || (global && text_equal(global, each->ifa_name)))
            link_local = text_duplicate(arena, each->ifa_name);
    }
    freeifaddrs(list);
    return global && link_local ? link_local : global;
}

static void add_option(struct arena *arena, string_list *args, const char *name, const char *value)
{
    VECTOR_PUSH(arena, args, name);
    if (value)
        VECTOR_PUSH(arena, args, value);
}

/* pasta's ports are fixed at its start, so a rule for all ports gets those that are in use now. */
static void add_udp_ports(struct arena *arena, string_list *args, const struct port_policy *policy)
{
    struct port_set in_use = {0};
    if (memcmp(&policy->allowed, &policy->listed, sizeof(in_use)) != 0)
        listeners_find("/proc/self", PROTOCOL_UDP, &in_use);
    size_t before = args->count;
    for (unsigned port = 1; port < PORT_COUNT; port++)
        if (port_policy_wants(policy, &in_use, port))
            add_option(arena, args, "--udp-ns", text_format(arena, "%u", port));
    if (args->count == before)
        add_option(arena, args, "--udp-ns", "none");
}

static string_list arguments(struct arena *arena, const struct settings *settings)
{
    string_list args = text_split(arena, fixed_arguments, ' ');
    add_udp_ports(arena, &args, &settings->host_udp);

    /* Given an interface, pasta needs no default route. The host's routes still choose the way. */
    const char *interface = ipv6_interface(arena);
    add_option(arena, &args, "--interface", interface ?: "lo");
    if (interface) {
        add_option(arena, &args, "--address", "fd73:6c6f:636b::2");
        add_option(arena, &args, "--gateway", "fd73:6c6f:636b::1");
    } else {
        add_option(arena, &args, "--ipv4-only", NULL);
    }

    /* As nobody, which root's pasta would become, it could not enter the job's network. */
    if (geteuid() == 0)
        add_option(arena, &args, "--runas", "0:0");
    else
        add_option(arena, &args, "--userns", "/proc/self/fd/1");
    return args;
}

/*
 * Has the kernel send SIGKILL when the helper's ends of the pipe close, as they do when it dies.
 * PR_SET_PDEATHSIG would be lost when AppArmor gives pasta its profile.
 */
static bool die_with_helper(const int lifeline[2])
{
    for (int i = 0; i < 2; i++)
        if (fcntl(lifeline[i], F_SETOWN, getpid()) < 0 ||
            fcntl(lifeline[i], F_SETSIG, SIGKILL) < 0 || fcntl(lifeline[i], F_SETFL, O_ASYNC) < 0)
            return false;
    return true;
}

static void execute(const char *program, const string_list *args, const int streams[3],
                    const int lifeline[2])
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(streams[fd], fd);
    signals_reset(); /* pasta will not start with SIGPIPE ignored. */
    if (die_with_helper(lifeline))
        execve(program, (char *const *)args->items, (char *const[]){NULL});
    perror(program);
    _exit(1);
}

int pasta_start(struct arena *arena, const struct settings *settings, const struct sandbox *sandbox,
                struct pasta *pasta, struct error *err)
{
    const char *program = pasta_find(arena, settings, err);
    if (!program)
        return -1;
    string_list args = arguments(arena, settings);
    AUTO_CLOSE int owner = geteuid() == 0 ? open("/dev/null", O_WRONLY | O_CLOEXEC)
                                          : ioctl(sandbox->network, NS_GET_USERNS);
    if (owner < 0)
        return error_errno(err, "open the container's user namespace for pasta");

    int ends[2];
    if (pipe2(pasta->lifeline, O_CLOEXEC) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make the pipes for pasta");
    AUTO_CLOSE int output = ends[1];
    pasta->output = ends[0];

    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "start pasta");
    if (pid == 0)
        execute(program, &args, (const int[]){sandbox->network, owner, output}, pasta->lifeline);
    pasta->pid = pid;
    return 0;
}

/* It writes its pid once the job's interface is set up. What it says later goes nowhere. */
int pasta_await(struct arena *arena, struct pasta *pasta, struct error *err)
{
    if (!pasta->pid)
        return 0;
    FILE *output = fdopen(pasta->output, "r");
    if (!output)
        return error_errno(err, "read the output of pasta");
    pasta->output = -1;

    bool ready = false;
    const char *last = "nothing";
    for (char line[512]; !ready && fgets(line, sizeof(line), output);) {
        uint64_t pid = 0;
        line[strcspn(line, "\n")] = '\0';
        ready = text_to_uint(line, INT32_MAX, &pid);
        if (*line && !text_after(line, "Failed to send")) /* to syslog */
            last = text_duplicate(arena, line);
    }
    fclose(output);
    return ready ? 0 : error_set(err, "pasta could not connect the job; it said: %.300s", last);
}

/* Not by kill: pasta's AppArmor profile takes no signal from ours. */
void pasta_stop(struct pasta *pasta)
{
    if (!pasta->pid)
        return;
    close_fd(&pasta->lifeline[0]);
    close_fd(&pasta->lifeline[1]);
    TEMP_FAILURE_RETRY(waitpid(pasta->pid, NULL, 0));
    pasta->pid = 0;
}

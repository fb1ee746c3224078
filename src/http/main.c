/*
 * sandlock-http, the interceptor: it enforces [http] and adds [credentials] on the connections that
 * the gateway hands it. sandlock-network starts it with its own arguments, and with a channel as
 * standard input. It alone has the secrets and the CA's key, and it alone links OpenSSL and
 * nghttp2.
 */
#include <fcntl.h>
#include <malloc.h>
#include <openssl/ssl.h>
#include <seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/path.h"
#include "http/loop.h"
#include "http/tls.h"
#include "http/trust.h"
#include "linux/channel.h"
#include "network/confine.h"
#include "network/pod.h"

enum {
    CHANNEL = STDIN_FILENO,
    DATA_LIMIT = 1024 * 1024 * 1024,
    KEPT_MEMORY = 4 * 1024 * 1024,
};

/* OpenSSL's, to read the roots and to seed itself. It can make no socket. */
static const int further_calls[] = {
    SCMP_SYS(openat),
    SCMP_SYS(lseek),
    SCMP_SYS(getrandom),
    SCMP_SYS(getpid),
    SCMP_SYS(futex),
    SCMP_SYS(sysinfo),
#ifndef __GLIBC__ /* as musl spells openat, newfstatat and read */
    SCMP_SYS(open),
    SCMP_SYS(stat),
    SCMP_SYS(readv),
#endif
    -1,
};

static void set_limits(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    setrlimit(RLIMIT_DATA, &(struct rlimit){DATA_LIMIT, DATA_LIMIT});
    /* Queues come and go with each read, and must not cost a page fault each time. */
    mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY);
    mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY);
}

/* The secrets come first, while each open descriptor but the channel is still the caller's. */
static int prepare(struct interceptor *shared, struct ca *ca, struct error *err)
{
    struct arena *arena = &shared->arena;
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(err, "keep the secrets out of core dumps");
    if (secrets_read(arena, &shared->settings, &shared->secrets, err) < 0)
        return -1;
    closefrom(STDERR_FILENO + 1);
    if (settings_reach_out(&shared->settings) &&
        proxies_read(arena, environ, &shared->proxies, err) < 0)
        return -1;
    if (!OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL))
        return error_set(err, "OpenSSL could not be started; check its configuration");
    return ca_open(arena, &shared->settings, ca, err);
}

static int show_ca(const struct settings *settings, const char *pem, struct error *err)
{
    AUTO_CLOSE int member = -1;
    if (message_receive(CHANNEL, NO_PAYLOAD, &member, "sandlock-network has gone", err) < 0)
        return -1;
    return trust_show(settings, pem, member, err);
}

/* Returns the epoll descriptor. `pods_ca` is where to leave the CA for a pod's later containers. */
static int set_up(struct interceptor *shared, const char *pods_ca, struct error *err)
{
    static struct ca ca;
    if (prepare(shared, &ca, err) < 0 || show_ca(&shared->settings, ca.pem, err) < 0 ||
        (pods_ca && file_replace(AT_FDCWD, pods_ca, 0600, ca.pem, strlen(ca.pem), err) < 0))
        return -1;
    const struct confinement_needs needs = {"the interceptor", tls_prepare(&shared->arena, &ca),
                                            further_calls, false};
    set_limits();
    int epoll = epoll_create1(0);
    if (epoll < 0 || environment_wipe() < 0 || chdir("/") < 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, CHANNEL, &(struct epoll_event){EPOLLIN, {.fd = CHANNEL}}) <
            0)
        return error_errno(err, "start the interceptor");
    return network_confine(&shared->arena, &needs, err) < 0 ? -1 : epoll;
}

static int run(struct interceptor *shared, char *const *args, struct error *err)
{
    struct arena *arena = &shared->arena;
    const struct settings *settings = &shared->settings;
    if (settings_parse(arena, args, &shared->settings, err) < 0)
        return -1;
    const char *pods_ca =
        settings->pod_folder ? path_join(arena, settings->pod_folder, POD_CA) : NULL;
    const char *earlier =
        pods_ca ? file_read_or_empty(arena, AT_FDCWD, pods_ca, SIZE_MAX).data : "";
    int epoll = *earlier ? show_ca(settings, earlier, err) : set_up(shared, pods_ca, err);
    if (epoll < 0)
        return -1;
    message_send(CHANNEL, INTERCEPTOR_READY, NO_PAYLOAD, -1);
    if (!*earlier)
        loop_run(shared, epoll, CHANNEL);
    return 0;
}

int main(int argc, char **argv)
{
    static struct interceptor shared;
    struct error err = {0};
    if (run(&shared, argv + (argc > 0), &err) == 0)
        _exit(0);
    if (message_send_failure(CHANNEL, &err) < 0)
        fprintf(stderr, "%s\n", err.message);
    return 1;
}

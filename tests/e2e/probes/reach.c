/*
 * reach ACTION...: tries each, and prints a line for it: "ok", or why not.
 *
 *   tcp|udp|ping HOST PORT   an echo from any of the host's addresses
 *   bound HOST PORT          tcp, from a socket that is bound to the last interface with an address
 *   lookup HOST 0            "ok" and its addresses
 *   serve ADDRESS PORT       echoes TCP from now on
 *   pause - 0                prints "paused", and waits for a line
 */
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int bind_to_interface(int fd)
{
    struct ifaddrs *all = NULL;
    const char *name = "";
    if (getifaddrs(&all) < 0)
        return -1;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET)
            name = each->ifa_name;
    int result = setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, (socklen_t)strlen(name));
    freeifaddrs(all);
    return result;
}

static int exchange(int fd, const char *action, const struct addrinfo *to)
{
    char message[16] = {to->ai_family == AF_INET ? ICMP_ECHO : (char)ICMP6_ECHO_REQUEST};
    const struct timeval patience = {.tv_sec = 10};
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        (strcmp(action, "bound") == 0 && bind_to_interface(fd) < 0) ||
        connect(fd, to->ai_addr, to->ai_addrlen) < 0 ||
        send(fd, message, sizeof(message), MSG_NOSIGNAL) < 0)
        return errno;
    ssize_t size = recv(fd, message, sizeof(message), 0);
    return size > 0 ? 0 : size < 0 ? errno : ECONNRESET;
}

static int serve(int fd, const struct addrinfo *at)
{
    if (bind(fd, at->ai_addr, at->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return errno;
    if (fork() != 0)
        return 0;
    for (char data[4096];;) {
        int client = accept(fd, NULL, NULL);
        for (ssize_t size; (size = read(client, data, sizeof(data))) > 0;)
            send(client, data, (size_t)size, MSG_NOSIGNAL);
        close(client);
    }
}

static int try_address(const char *action, const struct addrinfo *to)
{
    int icmp = to->ai_family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;
    int pings = strcmp(action, "ping") == 0;
    int fd = socket(to->ai_family, pings || strcmp(action, "udp") == 0 ? SOCK_DGRAM : SOCK_STREAM,
                    pings ? icmp : 0);
    if (fd < 0)
        return errno;
    int code = strcmp(action, "serve") == 0 ? serve(fd, to) : exchange(fd, action, to);
    close(fd);
    return code;
}

static void print_addresses(const struct addrinfo *list)
{
    printf("ok");
    for (char text[NI_MAXHOST]; list; list = list->ai_next)
        if (getnameinfo(list->ai_addr, list->ai_addrlen, text, sizeof(text), NULL, 0,
                        NI_NUMERICHOST) == 0)
            printf(" %s", text);
    printf("\n");
}

static void act(const char *action, const char *host, const char *port)
{
    struct addrinfo *list = NULL;
    if (getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list) != 0) {
        puts("unknown");
        return;
    }
    if (strcmp(action, "lookup") == 0) {
        print_addresses(list);
    } else {
        int code = -1;
        for (const struct addrinfo *each = list; each && code; each = each->ai_next)
            code = try_address(action, each);
        puts(code ? strerrorname_np(code) : "ok");
    }
    freeaddrinfo(list);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    for (int i = 1; i + 2 < argc; i += 3) {
        if (strcmp(argv[i], "pause") != 0)
            act(argv[i], argv[i + 1], argv[i + 2]);
        else if (puts("paused") < 0 || getchar() == EOF)
            return 1;
    }
    return 0;
}

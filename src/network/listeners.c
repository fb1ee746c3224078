#include "network/listeners.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include "network/special_addresses.h"

enum {
    LINE_SIZE = 512,
    WORD_DIGITS = 8,
};

static const char *const family_suffixes[] = {"", "6"};

static FILE *open_table(const char *task, const char *name, const char *suffix)
{
    AUTO_ARENA struct arena arena = {0};
    return fopen(text_format(&arena, "%s/net/%s%s", task, name, suffix), "re");
}

/* The kernel prints an address as one or four words, each in the machine's byte order. */
static struct subnet read_address(const char *digits)
{
    uint32_t words[4] = {0};
    size_t count = strlen(digits) / WORD_DIGITS;
    for (size_t i = 0; i < count; i++) {
        char word[WORD_DIGITS + 1] = "";
        memcpy(word, digits + i * WORD_DIGITS, WORD_DIGITS);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    const struct sockaddr_in four = {.sin_family = AF_INET, .sin_addr = {words[0]}};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    memcpy(&six.sin6_addr, words, sizeof(words));
    return subnet_of_socket(count == 1 ? (const struct sockaddr *)&four
                                       : (const struct sockaddr *)&six);
}

/* "  0: 0100007F:1F90 00000000:0000 0A ...", after a heading. TCP's listeners come first. */
static void read_table(FILE *table, enum protocol protocol, struct port_set *ports)
{
    unsigned long waiting = protocol == PROTOCOL_TCP ? TCP_LISTEN : TCP_CLOSE;
    for (char line[LINE_SIZE]; fgets(line, sizeof(line), table);) {
        char digits[4 * WORD_DIGITS + 1];
        char port[5];
        char state[3];
        if (sscanf(line, "%*[^:]: %32[^:]:%4s %*s %2s", digits, port, state) != 3)
            continue;
        uint16_t number = (uint16_t)strtoul(port, NULL, 16);
        struct subnet address = read_address(digits);
        bool waits = strtoul(state, NULL, 16) == waiting;
        if (waits && address_is_localhost(&address))
            port_set_mark(ports, number, number, true);
        else if (!waits && protocol == PROTOCOL_TCP)
            break;
    }
}

void listeners_find(const char *task, enum protocol protocol, struct port_set *ports)
{
    for (size_t i = 0; i < ARRAY_LENGTH(family_suffixes); i++) {
        FILE *table =
            open_table(task, protocol == PROTOCOL_TCP ? "tcp" : "udp", family_suffixes[i]);
        if (table) {
            read_table(table, protocol, ports);
            fclose(table);
        }
    }
}

unsigned listeners_count_busy(const char *task)
{
    unsigned count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(family_suffixes); i++) {
        FILE *table = open_table(task, "sockstat", family_suffixes[i]);
        char number[16];
        for (char line[LINE_SIZE]; table && fgets(line, sizeof(line), table);)
            if (sscanf(line, "TCP%*[6:] inuse %15s", number) == 1)
                count += (unsigned)strtoul(number, NULL, 10);
        if (table)
            fclose(table);
    }
    return count;
}

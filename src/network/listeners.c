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

static FILE *open_table(const char *task, const char *suffix)
{
    AUTO_ARENA struct arena arena = {0};
    return fopen(text_format(&arena, "%s/net/tcp%s", task, suffix), "re");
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

/* "  0: 0100007F:1F90 00000000:0000 0A ...", after a heading. Listeners come first. */
static void read_table(FILE *table, struct port_set *ports)
{
    for (char line[LINE_SIZE]; fgets(line, sizeof(line), table);) {
        char digits[4 * WORD_DIGITS + 1];
        char port[5];
        char state[3];
        if (sscanf(line, "%*[^:]: %32[^:]:%4s %*s %2s", digits, port, state) != 3)
            continue;
        uint16_t number = (uint16_t)strtoul(port, NULL, 16);
        struct subnet address = read_address(digits);
        if (strtoul(state, NULL, 16) != TCP_LISTEN)
            break;
        if (address_is_localhost(&address))
            port_set_mark(ports, number, number, true);
    }
}

void listeners_find(const char *task, struct port_set *ports)
{
    for (size_t i = 0; i < ARRAY_LENGTH(family_suffixes); i++) {
        FILE *table = open_table(task, family_suffixes[i]);
        if (table) {
            read_table(table, ports);
            fclose(table);
        }
    }
}

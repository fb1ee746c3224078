#include "base/subnet.h"

#include <arpa/inet.h>
#include <assert.h>

enum {
    MAPPED_PREFIX_BITS = 96,
};

const struct subnet localhost[FAMILY_COUNT] = {{AF_INET, 32, {127, 0, 0, 1}},
                                               {AF_INET6, 128, {[15] = 1}}};

static unsigned bits_of(int family)
{
    return family == AF_INET ? 32 : 128;
}

static void clear_after_prefix(struct subnet *subnet)
{
    for (unsigned i = subnet->length / 8; i < sizeof(subnet->bytes); i++)
        subnet->bytes[i] &= i == subnet->length / 8 ? 0xff00 >> subnet->length % 8 : 0;
}

static struct subnet normalized(struct subnet subnet)
{
    static const struct subnet mapped = {AF_INET6, MAPPED_PREFIX_BITS, {[10] = 0xff, 0xff}};
    if (subnet_contains(&mapped, &subnet)) {
        memcpy(subnet.bytes, subnet.bytes + MAPPED_PREFIX_BITS / 8, sizeof(struct in_addr));
        subnet.family = AF_INET;
        subnet.length -= MAPPED_PREFIX_BITS;
    }
    clear_after_prefix(&subnet);
    return subnet;
}

bool subnet_parse(const char *text, struct subnet *subnet)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t size = strcspn(text, "/");
    if (size >= sizeof(address))
        return false;
    memcpy(address, text, size);

    struct subnet read = {.family = strchr(address, ':') ? AF_INET6 : AF_INET};
    uint64_t length = bits_of(read.family);
    if (inet_pton(read.family, address, read.bytes) != 1 ||
        (text[size] && !text_to_uint(text + size + 1, length, &length)))
        return false;
    read.length = (unsigned)length;
    *subnet = normalized(read);
    return true;
}

struct subnet subnet_of_text(const char *text)
{
    struct subnet subnet = {0};
    bool parsed = subnet_parse(text, &subnet);
    assert(parsed);
    return subnet;
}

struct subnet subnet_of_socket(const struct sockaddr *address)
{
    struct subnet subnet = {address->sa_family, bits_of(address->sa_family), {0}};
    const void *bytes = &((const struct sockaddr_in *)address)->sin_addr;
    if (subnet.family == AF_INET6)
        bytes = &((const struct sockaddr_in6 *)address)->sin6_addr;
    memcpy(subnet.bytes, bytes, subnet.length / 8);
    return normalized(subnet);
}

char *subnet_address(struct arena *arena, const struct subnet *subnet)
{
    char *text = arena_alloc(arena, INET6_ADDRSTRLEN, 1);
    inet_ntop(subnet->family, subnet->bytes, text, INET6_ADDRSTRLEN);
    return text;
}

union socket_address subnet_to_socket(const struct subnet *subnet, unsigned port)
{
    union socket_address address = {.six = {subnet->family, .sin6_port = htons((uint16_t)port)}};
    if (subnet->family == AF_INET)
        memcpy(&address.four.sin_addr, subnet->bytes, sizeof(address.four.sin_addr));
    else
        memcpy(&address.six.sin6_addr, subnet->bytes, sizeof(address.six.sin6_addr));
    return address;
}

bool subnet_is_single(const struct subnet *subnet)
{
    return subnet->length == bits_of(subnet->family);
}

bool subnet_contains(const struct subnet *outer, const struct subnet *inner)
{
    if (outer->family != inner->family || outer->length > inner->length)
        return outer->family == AF_UNSPEC;
    struct subnet widened = *inner;
    widened.length = outer->length;
    clear_after_prefix(&widened);
    return memcmp(widened.bytes, outer->bytes, sizeof(widened.bytes)) == 0;
}

bool subnet_is_loopback(const struct subnet *subnet)
{
    static const struct subnet four = {AF_INET, 8, {127}};
    static const struct subnet six = {AF_INET6, 128, {[15] = 1}};
    return subnet_contains(&four, subnet) || subnet_contains(&six, subnet);
}

void port_set_mark(struct port_set *set, unsigned first, unsigned last, bool present)
{
    for (unsigned port = first; port <= last;) {
        unsigned whole_bytes = port % 8 ? 0 : (last + 1 - port) / 8;
        memset(set->bits + port / 8, present ? 0xff : 0, whole_bytes);
        if (!whole_bytes && port_set_has(set, port) != present)
            set->bits[port / 8] ^= 1U << port % 8;
        port += whole_bytes ? whole_bytes * 8 : 1;
    }
}

bool port_set_is_empty(const struct port_set *set)
{
    static const struct port_set empty;
    return memcmp(set, &empty, sizeof(empty)) == 0;
}

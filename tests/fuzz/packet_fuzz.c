/* An IP packet of a job's, and the gateway's answers to it. */
#include "fuzz.h"
#include "network/packet.h"

void fuzz(char *input, size_t length)
{
    struct packet packet, answer;
    if (!packet_parse(memcpy(arena_alloc(arena, length, 1), input, length), length, &packet))
        return;
    const struct flow *flow = &packet.flow;
    REQUIRE(packet.data <= length);
    packet_seal(&packet);
    for (enum refusal refusal = REFUSE_PORT; refusal <= REFUSE_NETWORK; refusal++)
        REQUIRE(packet_refuse(flow, packet.bytes + packet.transport + 4, refusal,
                              arena_alloc(arena, REFUSAL_SIZE, 1)) <= REFUSAL_SIZE);
    if (flow->protocol == PROTOCOL_TCP)
        return;

    static uint8_t out[PACKET_SIZE_LIMIT];
    size_t size = packet_reply(flow, packet.bytes + packet.data, length - packet.data, out);
    REQUIRE(size == length);
    if (flow->protocol == PROTOCOL_UDP && packet_parse(out, size, &answer))
        REQUIRE(answer.flow.port == flow->source_port &&
                subnet_contains(&answer.flow.destination, &flow->source));
}

/* Numbers in network byte order, at any alignment. */
#pragma once

#include <stdint.h>

static inline uint16_t bytes_read16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline void bytes_write16(uint8_t *at, uint16_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

#include "base/random.h"

#include <inttypes.h>
#include <sys/random.h>

const char *random_digits(struct arena *arena, int count)
{
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof(bits), GRND_INSECURE) < 0)
        return NULL;
    return text_format(arena, "%0*" PRIx64, count, bits >> (64 - 4 * count));
}

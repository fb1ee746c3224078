/* Reads the wall clock ten million times. It is linked dynamically, so that libfaketime applies. */
#include <time.h>

int main(void)
{
    struct timespec now;
    for (int i = 0; i < 10 * 1000 * 1000; i++)
        clock_gettime(CLOCK_REALTIME, &now);
    return 0;
}

/* Built with AddressSanitizer, whose search for leaks stops the program's threads with ptrace. */
#include <stdlib.h>

static void *volatile last;

int main(void)
{
    for (int i = 0; i < 100; i++)
        last = malloc(1);
    return last == NULL;
}

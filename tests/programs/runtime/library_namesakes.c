/* A program's own function with the name of a library function. */
#include <unistd.h>

unsigned sleep(unsigned seconds)
{
    return seconds + usleep(1);
}

/* Makes the events that only store format 3 can hold. tests/fixtures/format-3.db has its runs. */
#include <netdb.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct point {
    int x;
    double y;
};

static double scale_point(struct point point, int factor)
{
    return factor * (point.x + point.y);
}

static void exit_with(int status)
{
    exit(status);
}

int main(void)
{
    if (!fork())
        _exit(scale_point((struct point){1, 2.5}, 2) != 7);
    wait(NULL);
    if (!fork())
        execlp("true", "true", scale_point((struct point){3, 0.5}, 4) ? NULL : "", NULL);
    wait(NULL);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *addresses;
    exit_with(getaddrinfo("127.0.0.1", NULL, &hints, &addresses));
    return 1;
}

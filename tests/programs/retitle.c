/* Overwrites argv[0] with the title in $TITLE, as setproctitle does, and then forks a child that
 * makes a call. With $SET_COMM, the title also becomes the kernel's name for the process. */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) static void *allocate_block(void)
{
    return malloc(100);
}

int main(int argc, char **argv)
{
    const char *title = getenv("TITLE");
    if (title) {
        size_t size = (size_t)(strchr(argv[argc - 1], '\0') - argv[0]);
        strncpy(argv[0], title, size);
        if (getenv("SET_COMM"))
            prctl(PR_SET_NAME, title);
    }
    pid_t child = fork();
    free(allocate_block());
    return child && waitpid(child, NULL, 0) != child;
}

/* A service like service.c, for processes that cannot reach a collector or do not record. It
 * replies to each line with the number of events executed so far, those of its children included.
 */
#include <instr.h>

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_CALL_COUNT = 10 };

static long executed;
static volatile long sink;

__attribute__((noinline)) void do_work(void)
{
    sink++;
}

INSTR_SKIP static void repeat_work(long call_count)
{
    for (long i = 0; i < call_count; i++, executed += 2)
        do_work();
}

/* Each child ends with `signal_number`, or with _exit if that is 0. */
INSTR_SKIP static void fork_children(long count, int signal_number)
{
    for (long i = 0; i < count; i++, executed += 2L * CHILD_CALL_COUNT) {
        if (!fork()) {
            repeat_work(CHILD_CALL_COUNT);
            raise(signal_number);
            _exit(0);
        }
        wait(NULL);
    }
}

/* Returns 0, or -1 with errno set. */
INSTR_SKIP static int pass_descriptor(void)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets))
        return -1;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}}; /* descriptor 0 */
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    return sendmsg(sockets[0], &message, 0) < 0 ? -1 : 0;
}

/* Loads the library at `path`, calls its function once, and unloads it. Returns 0 or -1. */
INSTR_SKIP static int call_plugin(const char *path)
{
#ifdef HAS_PLUGINS
    void *plugin = dlopen(path, RTLD_NOW);
    if (plugin) {
        ((void (*)(void))dlsym(plugin, "run_plugin"))();
        return dlclose(plugin);
    }
#endif
    return path ? -1 : 0;
}

/* Returns 0 or -1. */
INSTR_SKIP static int execute_command(const char *command, const char *argument)
{
    long number = strtol(argument, NULL, 10);
    if (!strcmp(command, "work"))
        repeat_work(number);
    else if (!strcmp(command, "fork"))
        fork_children(number, 0);
    else if (!strcmp(command, "fork_killed"))
        fork_children(number, SIGKILL);
    else if (!strcmp(command, "_exit"))
        _exit(0);
    else if (!strcmp(command, "nofile"))
        return setrlimit(RLIMIT_NOFILE, &(struct rlimit){number, number});
    else if (!strcmp(command, "chroot"))
        return chroot(argument);
    else if (!strcmp(command, "pass_descriptor"))
        return pass_descriptor();
    else if (!strcmp(command, "plugin"))
        return call_plugin(argument);
    return 0;
}

/* Traced, so that fgets is a library call. */
__attribute__((noinline)) char *read_line(char *line, int size)
{
    return fgets(line, size, stdin);
}

INSTR_SKIP int main(int argc, char **argv)
{
    int is_read_traced = argc > 1 && !strcmp(argv[1], "--traced-read");
    char line[4096];
    while (is_read_traced ? read_line(line, sizeof line) : fgets(line, sizeof line, stdin)) {
        char *rest = line, *command = strsep(&rest, " \n");
        if (execute_command(command, rest ? strsep(&rest, "\n") : "")) {
            perror(command);
            return 1;
        }
        printf("%ld\n", executed);
        fflush(stdout);
    }
    return 0;
}

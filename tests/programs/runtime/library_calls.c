/* Calls of libc that are frames. Built together with library_namesakes.c. */
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <setjmp.h>
#include <sys/syscall.h>

static sigjmp_buf jump_buffer;
static volatile size_t byte_count = 1; /* not constant, so that fortified functions are called */
static volatile int open_flags = O_RDONLY;

TRACED int sync_by_sibling_call(int descriptor)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): it is meant to fail */
    return fdatasync(descriptor);
}

TRACED void do_io(void)
{
    char buffer[8];
    int descriptor = open("/dev/zero", open_flags);
    REPEAT (size) {
        REQUIRE(read(descriptor, buffer, byte_count) == 1);
        REQUIRE(pread(descriptor, buffer, byte_count, 0) == 1);
        REQUIRE(sync_by_sibling_call(-1) < 0 && errno == EBADF);
    }
    syscall(SYS_futex, buffer, FUTEX_WAKE, 0);
    syscall(SYS_getpid);
    sleep_20_ms();
    run_leaf();
}

TRACED void on_signal(int number)
{
    run_leaf();
    if (number == SIGUSR2)
        siglongjmp(jump_buffer, 1);
}

/* The signal is pending, so it arrives as soon as sigsuspend unblocks it. */
TRACED void await_signal(int number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    REQUIRE(!sigprocmask(SIG_BLOCK, &signals, NULL) && !raise(number));
    sigemptyset(&signals);
    if (!sigsetjmp(jump_buffer, 1))
        REQUIRE(sigsuspend(&signals) < 0 && errno == EINTR);
    run_leaf();
}

TRACED void interrupt_calls(void)
{
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    REPEAT (size) {
        await_signal(SIGUSR1);
        await_signal(SIGUSR2);
    }
}

TRACED void return_from_fork(void)
{
    pid_t child = fork();
    run_leaf();
    if (!child)
        _exit(0);
    await_success(child);
}

TRACED void return_from_vfork(void)
{
    pid_t child = vfork();
    if (!child) {
        close(-1);
        run_leaf();
        _exit(0);
    }
    run_leaf();
    await_success(child);
}

TRACED void call_namesakes(void)
{
    REPEAT (size)
        REQUIRE(sleep(5) == 5);
}

MAIN(SCENARIO(do_io), SCENARIO(interrupt_calls), SCENARIO(return_from_fork),
     SCENARIO(return_from_vfork), SCENARIO(call_namesakes))

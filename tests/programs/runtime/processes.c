/* Every way to make or replace a process, and to close the runtime's descriptors. The arguments
 * are the command that runs this program's scenario `run_spawned`. */
#include "scenario.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static _Alignas(16) char child_stack[256 << 10];
static atomic_bool stop;
static pthread_barrier_t barrier;

TRACED void run_spawned(void)
{
    run_leaves(size);
}

TRACED void run_child(void)
{
    run_leaves(size);
}

TRACED pid_t fork_child(void)
{
    pid_t child = fork();
    COMPILER_BARRIER();
    return child;
}

INLINED void run_parent_and_child(pid_t child)
{
    if (!child) {
        run_child();
        _exit(0);
    }
    run_leaves(size);
    await_success(child);
}

TRACED void fork_once(void)
{
    run_parent_and_child(fork_child());
}

TRACED void fork_without_handlers(void)
{
    run_parent_and_child(_Fork());
}

TRACED void fork_by_system_call(void)
{
    run_parent_and_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

TRACED void spin_once(void)
{
    COMPILER_BARRIER();
}

TRACED void *run_spin_loop(void *unused)
{
    while (!stop)
        spin_once();
    return unused;
}

TRACED void *fork_repeatedly(void *unused)
{
    REPEAT (size)
        run_parent_and_child(fork_child());
    return unused;
}

TRACED void fork_while_busy(void)
{
    pthread_t busy = start_thread(run_spin_loop, NULL),
              forkers[] = {start_thread(fork_repeatedly, NULL),
                           start_thread(fork_repeatedly, NULL)};
    join_thread(forkers[0]);
    join_thread(forkers[1]);
    stop = true;
    join_thread(busy);
}

TRACED void exec_command(void)
{
    execvp(extra_arguments[0], extra_arguments);
    _exit(1);
}

TRACED void vfork_and_exec(void)
{
    REPEAT (3) {
        pid_t child = vfork();
        if (!child) {
            run_child();
            exec_command();
        }
        await_success(child);
        run_leaf();
    }
}

TRACED void vfork_and_close(void)
{
    pid_t child = vfork();
    if (!child) {
        closefrom(3);
        run_child();
        _exit(0);
    }
    await_success(child);
    run_leaves(size);
}

TRACED int run_clone_child(void *unused)
{
    (void)unused;
    run_leaves(size);
    return 0;
}

INLINED void clone_with_flags(int flags)
{
    pid_t child = clone(run_clone_child, child_stack + sizeof child_stack, flags | SIGCHLD, NULL);
    REPEAT (size)
        spin_once();
    await_success(child);
}

TRACED void clone_process(void)
{
    clone_with_flags(0);
}

TRACED void clone_with_shared_vm(void)
{
    clone_with_flags(CLONE_VM);
}

TRACED void clone_like_vfork(void)
{
    clone_with_flags(CLONE_VM | CLONE_VFORK);
}

TRACED void spawn_processes(void)
{
    REPEAT (3) {
        pid_t child;
        REQUIRE(!posix_spawnp(&child, extra_arguments[0], NULL, NULL, extra_arguments, environ));
        await_success(child);
    }
}

TRACED void *run_exec_thread(void *unused)
{
    run_leaves(size);
    exec_command();
    return unused;
}

TRACED void exec_from_thread(void)
{
    execl("/", "/", NULL);
    run_leaves(size);
    join_thread(start_thread(run_exec_thread, NULL));
}

/* Duplicates a memfd onto every descriptor number that the runtime may have used. */
INLINED int occupy_all_descriptors(void)
{
    closefrom(3);
    int file = memfd_create("own", 0);
    for (int number = file + 1; number < 1020; number++)
        dup2(file, number);
    return file;
}

INLINED void check_descriptors(int file)
{
    struct stat expected, actual;
    REQUIRE(!fstat(file, &expected) && !expected.st_size);
    for (int number = file + 1; number < 1020; number++)
        REQUIRE(!fstat(number, &actual) && actual.st_ino == expected.st_ino);
}

TRACED void run_daemon(void)
{
    int file = occupy_all_descriptors();
    run_leaves(size);
    check_descriptors(file);
}

TRACED void daemonize_process(void)
{
    int done[2];
    REQUIRE(!pipe(done));
    if (!fork()) {
        dup2(done[1], STDIN_FILENO);
        REQUIRE(!daemon(0, 1));
        run_daemon();
        _exit(write(STDIN_FILENO, "", 1) != 1);
    }
    close(done[1]);
    char byte;
    REQUIRE(read(done[0], &byte, 1) == 1);
    REQUIRE(read(done[0], &byte, 1) == 0);
}

TRACED void *run_idle_thread(void *unused)
{
    run_leaves(10);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    run_leaves(10);
    return unused;
}

TRACED void close_descriptors_repeatedly(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t idle = start_thread(run_idle_thread, NULL);
    pthread_barrier_wait(&barrier);
    REPEAT (8) {
        closefrom(3);
        run_leaves(size);
    }
    pthread_barrier_wait(&barrier);
    join_thread(idle);
}

TRACED void close_and_kill(void)
{
    run_leaves(size);
    closefrom(3);
    run_leaves(size);
    raise(SIGKILL);
}

TRACED void exhaust_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024});
    while (dup(STDIN_FILENO) >= 0)
        continue;
    run_parent_and_child(fork_child());
}

TRACED void fork_in_pid_namespaces(void)
{
    pid_t parents[2];
    for (int i = 0; i < 2; i++) {
        if ((parents[i] = fork()))
            continue;
        REQUIRE(!unshare(CLONE_NEWPID | (geteuid() ? CLONE_NEWUSER : 0)));
        pid_t child = fork();
        if (!child) {
            REQUIRE(getpid() == 1);
            run_child();
            exec_command();
        }
        await_success(child);
        _exit(0);
    }
    await_success(parents[0]);
    await_success(parents[1]);
}

MAIN(SCENARIO(run_spawned), SCENARIO(fork_once), SCENARIO(fork_without_handlers),
     SCENARIO(fork_by_system_call), SCENARIO(fork_while_busy), SCENARIO(vfork_and_exec),
     SCENARIO(vfork_and_close), SCENARIO(clone_process), SCENARIO(clone_with_shared_vm),
     SCENARIO(clone_like_vfork), SCENARIO(spawn_processes), SCENARIO(exec_from_thread),
     SCENARIO(daemonize_process), SCENARIO(close_descriptors_repeatedly), SCENARIO(close_and_kill),
     SCENARIO(exhaust_descriptors), SCENARIO(fork_in_pid_namespaces))

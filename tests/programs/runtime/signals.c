/* Traced signal handlers, which interrupt the runtime anywhere and may never return to it. */
#include "scenario.h"
#include "untraced.h"

#include <setjmp.h>
#include <sys/time.h>

enum { ALTERNATE_SIZE = 128 << 10, LONGEST_PATH = 150 /* instructions of a traced call */ };

static sigjmp_buf target;
static volatile long handled, spins;
static char static_stack[ALTERNATE_SIZE];

INLINED void install_handler(int signal, void (*handler)(int))
{
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

INLINED void set_signal_stack(char *stack)
{
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = ALTERNATE_SIZE}, NULL));
}

INLINED void arm_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + handled % 50}, NULL);
}

TRACED void spin_once(void)
{
    spins++;
}

TRACED void on_timer(int signal)
{
    (void)signal;
    run_leaves(3);
    if (++handled < size)
        arm_timer();
}

TRACED void run_timer(void)
{
    install_handler(SIGALRM, on_timer);
    arm_timer();
    while (handled < size)
        spin_once();
    dprintf(STDERR_FILENO, "counted spin_once %ld\n", spins);
}

TRACED void run_timer_on_alternate_stack(void)
{
    set_signal_stack(static_stack);
    run_timer();
    COMPILER_BARRIER();
}

TRACED void on_signal_jump(int signal)
{
    (void)signal;
    handled++;
    siglongjmp(target, 1);
}

TRACED void jump_from_timer(void)
{
    install_handler(SIGALRM, on_signal_jump);
    REPEAT (size) {
        if (!sigsetjmp(target, 1))
            for (arm_timer();;)
                spin_once();
        run_leaf();
    }
}

TRACED void on_signal(int signal)
{
    (void)signal;
    run_leaf();
}

TRACED void raise_signal(void)
{
    raise(SIGUSR1);
    run_leaf();
}

INLINED void raise_on_stack(char *stack)
{
    set_signal_stack(stack);
    install_handler(SIGUSR1, on_signal);
    REPEAT (size)
        raise_signal();
}

/* `stack`, the signal stack, is at a higher address than this thread's stack. */
TRACED void *run_below_stack(void *stack)
{
    raise_on_stack(stack);
    return NULL;
}

TRACED void use_higher_alternate_stack(void)
{
    char stack[ALTERNATE_SIZE];
    join_thread(start_thread(run_below_stack, stack));
}

TRACED void use_local_alternate_stack(void)
{
    char stack[ALTERNATE_SIZE];
    raise_on_stack(stack);
}

TRACED void jump_from_local_alternate_stack(void)
{
    char stack[ALTERNATE_SIZE];
    set_signal_stack(stack);
    install_handler(SIGUSR1, on_signal_jump);
    REPEAT (size) {
        if (!sigsetjmp(target, 1))
            raise_signal();
        run_leaf();
    }
}

TRACED void recurse_forever(void)
{
    volatile char buffer[200];
    buffer[0] = 1;
    if (buffer[0])
        recurse_forever();
    COMPILER_BARRIER();
}

TRACED void *overflow_stack(void *unused)
{
    set_signal_stack(static_stack);
    install_handler(SIGSEGV, on_signal_jump);
    REPEAT (size) {
        if (!sigsetjmp(target, 1))
            recurse_forever();
        run_leaf();
    }
    sleep_20_ms();
    return unused;
}

TRACED void recover_from_overflow(void)
{
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    REQUIRE(!pthread_create(&thread, &small, overflow_stack, NULL));
    join_thread(thread);
}

static volatile pid_t child = -1;

TRACED void call_and_return(void)
{
    run_leaves(size);
}

TRACED void jump_out(void)
{
    siglongjmp(target, 1);
}

TRACED void fork_child(void)
{
    child = fork();
}

/* The argument is an index into `handlers`. */
TRACED void interrupt_every_instruction(void)
{
    static void (*const handlers[])(void) = {call_and_return, jump_out, fork_child};
    for (volatile long steps = 0; steps < LONGEST_PATH; steps++) {
        spin_once();
        if (!sigsetjmp(target, 1))
            untraced_interrupt(spin_once, steps, handlers[strtol(extra_arguments[0], NULL, 10)]);
        if (!child)
            _exit(0);
        if (child > 0)
            await_success(child);
        run_leaf();
    }
}

MAIN(SCENARIO(run_timer), SCENARIO(run_timer_on_alternate_stack), SCENARIO(jump_from_timer),
     SCENARIO(use_higher_alternate_stack), SCENARIO(use_local_alternate_stack),
     SCENARIO(jump_from_local_alternate_stack), SCENARIO(recover_from_overflow),
     SCENARIO(interrupt_every_instruction))

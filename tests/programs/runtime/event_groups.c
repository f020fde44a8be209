/* Scenarios for test_scenario_event_groups.py, which generates access_pages(). The accesses that it
 * checks are in an arena at a fixed address: two accessible pages, two that fault, and one for the
 * markers of signal handlers. */
#include "untraced.h"

#include <limits.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define UNTRACED __attribute__((disable_sanitizer_instrumentation, noinline))
enum { PAGE = 1 << 16, FAULTING = 2, HANDLERS = 4, PAGES };

void access_pages(char *a, char *b, char *c, char *d, unsigned path);
void store_phases(volatile char *phases, char round);

static char *arena;
static sigjmp_buf jump_target;
static int faults_to_survive;

UNTRACED static void unprotect_untraced(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    char *page = arena + ((char *)info->si_addr - arena) / PAGE * PAGE;
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    if (!--faults_to_survive)
        signal(SIGSEGV, SIG_DFL);
}

UNTRACED static void jump_untraced(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    (void)context;
    siglongjmp(jump_target, 1);
}

static void write_marker(int offset)
{
    ((volatile char *)arena)[HANDLERS * PAGE + offset] = 1;
}

static void unprotect_page(int number, siginfo_t *info, void *context)
{
    write_marker(0);
    unprotect_untraced(number, info, context);
}

static void jump_to_target(int number, siginfo_t *info, void *context)
{
    write_marker(0);
    jump_untraced(number, info, context);
}

/* Writes more records than fit in a buffer. */
static void fill_and_unprotect(int number, siginfo_t *info, void *context)
{
    for (int i = 0; i < 10000; i++)
        ((volatile char *)arena)[PAGES * PAGE - 1] = 1;
    unprotect_page(number, info, context);
}

/* Jumps out of an event group of its own first, as code that probes memory does. */
static void probe_and_unprotect(int number, siginfo_t *info, void *context)
{
    static sigjmp_buf probed;
    static volatile bool probing;
    if (probing)
        siglongjmp(probed, 1);
    probing = true;
    if (!sigsetjmp(probed, 1))
        store_phases((char *)8, 0);
    probing = false;
    unprotect_page(number, info, context);
}

static bool is_child;

/* The child finishes the path before the parent does. */
static void unprotect_and_fork(int number, siginfo_t *info, void *context)
{
    unprotect_page(number, info, context);
    if (is_child || (is_child = !fork()))
        return;
    wait(NULL);
}

static void walk_path(int path)
{
    char *middle = arena + PAGE / 2;
    access_pages(middle, middle + PAGE, middle + 2 * PAGE, middle + 3 * PAGE, path * 40503U);
}

static ucontext_t scheduler, *running;

static void yield_fiber(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    (void)context;
    swapcontext(running, &scheduler);
}

/* Runs each path in a fiber, which yields at its first fault, and then resumes all fibers. A fault
 * on the second page then goes to a handler, or is fatal if faults_to_survive is 0. */
static void walk_in_fibers(int paths)
{
    enum { STACK = 1 << 16 };
    ucontext_t *fibers = calloc(paths, sizeof *fibers);
    mprotect(arena + FAULTING * PAGE, 2 * PAGE, PROT_NONE);
    for (running = fibers; running < fibers + paths; running++) {
        getcontext(running);
        running->uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
        running->uc_link = &scheduler;
        makecontext(running, (void (*)(void))walk_path, 1, (int)(running - fibers));
        swapcontext(&scheduler, running);
    }
    mprotect(arena + FAULTING * PAGE, PAGE, PROT_READ | PROT_WRITE);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = faults_to_survive ? unprotect_page : NULL,
                                  .sa_flags = SA_SIGINFO},
              NULL);
    for (running = fibers; running < fibers + paths; running++)
        swapcontext(&scheduler, running);
}

UNTRACED static void wait_for_input(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    (void)context;
    write(STDOUT_FILENO, "\n", 1);
    read(STDIN_FILENO, &(char){0}, 1);
    mprotect(arena + FAULTING * PAGE, 2 * PAGE, PROT_READ | PROT_WRITE);
}

static int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

static void clone_with_shared_vm(void)
{
    static char stack[1 << 16];
    waitpid(clone(do_nothing, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL), NULL, 0);
}

static void walk_paths(int paths, int protection)
{
    for (int path = 0; path < paths; path++) {
        mprotect(arena + FAULTING * PAGE, 2 * PAGE, protection);
        if (!sigsetjmp(jump_target, 1))
            walk_path(path);
        if (is_child)
            _exit(0);
    }
}

enum { PHASES = 12 };
static volatile int ticks;

UNTRACED static int get_latest_phase(void)
{
    int phase = 0;
    while (phase < PHASES - 1 && arena[phase + 1] == arena[0])
        phase++;
    return phase;
}

/* The marker's address encodes how many stores of store_phases() have executed. */
static void record_phase(int number)
{
    (void)number;
    write_marker(get_latest_phase());
    ticks++;
}

/* Weak, so that its addresses are not constants, and all of its stores are one event group. */
__attribute__((weak)) void store_phases(volatile char *phases, char round)
{
#pragma clang loop unroll(full)
    for (int i = 0; i < PHASES; i++)
        phases[i] = round;
}

/* Waits for a line halfway, so that a collector can start. */
static void run_timer_rounds(int rounds)
{
    signal(SIGALRM, record_phase);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int round = 1; round <= rounds; round++) {
        store_phases(arena, (char)round);
        if (round == rounds / 2 && puts("halfway") && !fflush(stdout))
            getchar();
    }
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", ticks);
}

static char rounds_begun;

static void run_next_round(void)
{
    store_phases(arena, ++rounds_begun);
}

static void on_interrupt(void)
{
    record_phase(0);
}

/* Interrupts a round after each of its instructions in turn. */
static void step_rounds(int rounds)
{
    for (int steps = 0; steps < rounds; steps++)
        untraced_interrupt(run_next_round, steps, on_interrupt);
    printf("%d\n", ticks);
}

/* Records enough events for the next ones to need no checkpoint. */
static void enter_fast_path(void)
{
    for (int i = 0; i < 100; i++)
        write_marker(0);
}

UNTRACED static void fork_untraced(void)
{
    int status = 0;
    if (!(is_child = !fork()))
        wait(&status);
    ticks += status != 0;
}

/* Forks after each instruction of a round in turn. Prints how many of the children crash. */
static void step_and_fork(int rounds)
{
    for (int steps = 0; steps < rounds; steps++) {
        enter_fast_path();
        untraced_interrupt(run_next_round, steps, fork_untraced);
        if (is_child)
            _exit(0);
    }
    printf("%d\n", ticks);
}

static int *stores_done; /* shared with the parent */

UNTRACED static void report_and_kill(void)
{
    *stores_done = arena[0] == 1 ? get_latest_phase() + 1 : 0;
    dprintf(STDOUT_FILENO, "%d\n", *stores_done);
    raise(SIGKILL);
}

/* Kills a child after each instruction of a round in turn, until one has been killed after each
 * number of stores. The instruction count depends on the clock, so this may take several sweeps. */
static void step_and_kill(int children)
{
    stores_done =
        mmap(NULL, sizeof *stores_done, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    enum { STRIDE = 8, MARGIN = 4 * STRIDE };
    int first_store_steps = INT_MAX;
    for (int steps = 0, missing = (2 << PHASES) - 1; missing && children; children--) {
        if (!fork()) {
            enter_fast_path();
            untraced_interrupt(run_next_round, steps, report_and_kill);
            report_and_kill();
        }
        wait(NULL);
        missing &= ~(1 << *stores_done);
        if (*stores_done && steps < first_store_steps)
            first_store_steps = steps;
        /* Hundreds of instructions precede the first store, so those are sampled. */
        if (*stores_done == PHASES)
            steps = first_store_steps > MARGIN ? first_store_steps - MARGIN : 0;
        else
            steps += first_store_steps == INT_MAX ? STRIDE : 1;
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*handler)(int, siginfo_t *, void *);
    } handlers[] = {{"unprotect_page", unprotect_page},
                    {"unprotect_untraced", unprotect_untraced},
                    {"jump_to_target", jump_to_target},
                    {"jump_untraced", jump_untraced},
                    {"fill_and_unprotect", fill_and_unprotect},
                    {"unprotect_and_fork", unprotect_and_fork},
                    {"probe_and_unprotect", probe_and_unprotect},
                    {"yield_fiber", yield_fiber},
                    {"wait_for_input", wait_for_input}};
    arena = mmap((void *)0x20000000, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc < 4 || arena != (void *)0x20000000)
        return 2;
    int size = (int)strtol(argv[2], NULL, 10);
    faults_to_survive = (int)strtol(argv[3], NULL, 10);
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++)
        if (!strcmp(argv[1], handlers[i].name))
            sigaction(SIGSEGV,
                      &(struct sigaction){.sa_sigaction = handlers[i].handler,
                                          .sa_flags = SA_SIGINFO | SA_NODEFER},
                      NULL);
    if (argc > 4)
        clone_with_shared_vm();
    if (!strcmp(argv[1], "yield_fiber"))
        walk_in_fibers(size);
    else if (!strcmp(argv[1], "run_timer_rounds"))
        run_timer_rounds(size);
    else if (!strcmp(argv[1], "step_rounds"))
        step_rounds(size);
    else if (!strcmp(argv[1], "step_and_fork"))
        step_and_fork(size);
    else if (!strcmp(argv[1], "step_and_kill"))
        step_and_kill(size);
    else
        walk_paths(size, strcmp(argv[1], "plain") ? PROT_NONE : PROT_READ | PROT_WRITE);
    return 0;
}

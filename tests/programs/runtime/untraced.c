#include "untraced.h"
#include "switch_stacks.h"

#include "proto/abi.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf jump_target;

void untraced_protect(void (*body)(void))
{
    if (!setjmp(jump_target))
        body();
}

void untraced_jump(void)
{
    longjmp(jump_target, 1);
}

long untraced_forward(long left, long sum, long (*step)(long, long))
{
    return step(left, sum);
}

void (*untraced_final_callback)(void);

void *untraced_set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

void untraced_defer_destructor(void *key)
{
    static _Thread_local int rounds;
    if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS)
        untraced_set_key(key);
    else
        untraced_final_callback();
}

__attribute__((naked)) void switch_stack_untraced(void **save, void *resume)
{
    __asm__(SWITCH_STACKS);
}

volatile int untraced_child, untraced_fork_waits;

void untraced_fork(void)
{
    int status = 0;
    if ((untraced_child = _Fork()) && untraced_fork_waits)
        waitpid(untraced_child, &status, 0);
    if (status)
        abort();
}

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100 };

static volatile long steps_left;
static void (*volatile interruption)(void);
static struct instr_thread *stepped_thread; /* null in an untraced build */

/* Stepping makes every interval long, so each timed record would leave the fast path to read the
 * thread's state. This restarts the interval just before the runtime reads the time stamp counter.
 */
static void hide_stepping_time(const void *instruction)
{
    if (stepped_thread && !memcmp(instruction, "\x0f\x31", 2))
        stepped_thread->timed_ticks = stepped_thread->probe_ticks = __builtin_ia32_rdtsc();
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    hide_stepping_time((void *)registers[REG_RIP]);
    if (steps_left-- && memcmp((void *)registers[REG_RIP], "\x0f\x05", 2) != 0)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    interruption();
}

void untraced_interrupt(void (*body)(void), long steps, void (*handler)(void))
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    stepped_thread = dlsym(RTLD_DEFAULT, "__instr_thread");
    steps_left = steps;
    interruption = handler;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    body();
    steps_left = 0;
    __asm__ volatile("nop" ::: "memory");
}
#else
void untraced_interrupt(void (*body)(void), long steps, void (*handler)(void))
{
    abort();
}
#endif

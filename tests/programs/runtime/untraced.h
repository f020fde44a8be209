/* A library that is never instrumented. */
#ifndef INSTR_TESTS_UNTRACED_H
#define INSTR_TESTS_UNTRACED_H

#ifdef __cplusplus
extern "C" {
#endif

/* Calls `body`, which may leave by untraced_jump. */
void untraced_protect(void (*body)(void));
void untraced_jump(void);

/* Makes a sibling call of `step`. */
long untraced_forward(long left, long sum, long (*step)(long, long));

/* A thread's function that only sets the pthread_key_t that it is given. */
void *untraced_set_key(void *key);
/* A destructor for that key: it calls `untraced_final_callback` in the last round of destructors.
 */
void untraced_defer_destructor(void *key);
extern void (*untraced_final_callback)(void);

/* As in switch_stacks.h. */
void switch_stack_untraced(void **save, void *resume);

/* x86-64: calls `body`, and `handler` from a signal that comes after `steps` instructions or before
 * the first system call. */
void untraced_interrupt(void (*body)(void), long steps, void (*handler)(void));

/* Calls _Fork, and stores its result in `untraced_child`. With `untraced_fork_waits`, the parent
 * returns once the child has exited, and aborts if that failed. */
void untraced_fork(void);
extern volatile int untraced_child, untraced_fork_waits;

#ifdef __cplusplus
}
#endif

#endif

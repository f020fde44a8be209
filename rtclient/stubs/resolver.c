/* Keeps the functions that an ifunc resolver calls out of the runtime, with a countdown that cannot
 * expire. A static executable runs resolvers before it has thread-local storage, so it gets a
 * temporary block. */
#include "rtclient/base/system_call.h"
#include "rtclient/core/thread_state.h"
#include "rtclient/stubs/static_startup.h"

#ifdef __x86_64__
#include <asm/prctl.h>

static char *get_thread_pointer(void)
{
    char *pointer = NULL;
    SYS(arch_prctl, ARCH_GET_FS, &pointer);
    return pointer;
}

static void set_thread_pointer(char *pointer)
{
    SYS(arch_prctl, ARCH_SET_FS, pointer);
}

static intptr_t get_thread_offset(void)
{
    intptr_t offset;
    __asm__("movq __instr_thread@gottpoff(%%rip), %0" : "=r"(offset));
    return offset;
}
#else
static char *get_thread_pointer(void)
{
    return (char *)__builtin_arm_rsr64("tpidr_el0");
}

static void set_thread_pointer(char *pointer)
{
    __builtin_arm_wsr64("tpidr_el0", (uintptr_t)pointer);
}

static intptr_t get_thread_offset(void)
{
    return (intptr_t)&__instr_thread - (intptr_t)__builtin_thread_pointer();
}
#endif

/* Set only while the process has one thread. */
static char *temporary_tls, *startup_tls;
static size_t temporary_tls_half_size;

static void add_to_countdown(int64_t amount)
{
    struct instr_thread *thread =
        (struct instr_thread *)(get_thread_pointer() + get_thread_offset());
    thread->countdown += amount;
}

INSTR_STUB void __instr_resolver_enter(void)
{
    if (!get_thread_pointer()) {
        temporary_tls_half_size =
            (__builtin_labs(get_thread_offset()) | (MAPPING_ALIGNMENT - 1)) + 1 + MAPPING_ALIGNMENT;
        temporary_tls = map_memory(NULL, 2 * temporary_tls_half_size, -1, 0);
        char **pointer = (char **)(temporary_tls + temporary_tls_half_size);
        set_thread_pointer(*pointer = (char *)pointer);
    }
    add_to_countdown(RESOLVER_COUNTDOWN);
}

INSTR_STUB void __instr_resolver_leave(void)
{
    add_to_countdown(-RESOLVER_COUNTDOWN);
    if (temporary_tls) {
        set_thread_pointer(NULL);
        SYS(munmap, temporary_tls, 2 * temporary_tls_half_size);
        temporary_tls = NULL;
    }
}

INSTR_STUB void __instr_startup_enter(void)
{
    if (get_thread_pointer())
        return;
    __instr_resolver_enter();
    startup_tls = temporary_tls;
    temporary_tls = NULL; /* so that no resolver releases it */
}

INSTR_STUB void __instr_startup_leave(void)
{
    if (startup_tls)
        SYS(munmap, startup_tls, 2 * temporary_tls_half_size);
}

#include "rtclient/base/unwinder.h"

#include "rtclient/base/system_call.h"
#include "rtclient/base/unwind_rules.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <valgrind/valgrind.h>

enum {
    MIN_PAGE_SIZE = 4096,
    CACHE_BITS = 10,
    MAX_SIGNAL_FRAMES = 64,    /* only these can lead to a lower address, and so to a cycle */
    SANITIZER_PREFIX_SIZE = 8, /* -fsanitize=function puts its own prefix after ours */
};

/* The registers of one frame. */
struct stack_walk {
    uintptr_t program_counter, stack_pointer, frame_pointer;
    uintptr_t link_register; /* of an interrupted AArch64 frame; otherwise 0 */
    bool is_interrupted;     /* `program_counter` is no return address */
    uintptr_t readable_page;
    struct dl_find_object object; /* the last one found */
};

struct cached_frame {
    uintptr_t address;
    const void *index; /* the .eh_frame_hdr, because dlopen may reuse `address` */
    const struct instr_function_prefix *prefix;
    struct unwind_rule rule;
    bool is_signal_frame;
    uint32_t generation; /* `cache_generation` when the entry was filled */
};

static struct cached_frame cache[1 << CACHE_BITS];
static _Atomic uint32_t cache_generation;

void invalidate_unwind_cache(void)
{
    cache_generation++;
}

/* Whether the 8 bytes at `address` can be read. All signals are blocked already, so the system call
 * has no other effect. */
static bool is_readable(uintptr_t address)
{
    return address && !SYS(rt_sigprocmask, SIG_BLOCK, address, NULL, sizeof(uint64_t));
}

/* Returns 0 if `address` is misaligned or cannot be read. */
static uintptr_t read_stack_word(struct stack_walk *walk, uintptr_t address)
{
    if (address % sizeof(uintptr_t) ||
        (address / MIN_PAGE_SIZE != walk->readable_page && !is_readable(address)))
        return 0;
    walk->readable_page = address / MIN_PAGE_SIZE;
    return *(const uintptr_t *)address;
}

static const struct instr_function_prefix *find_prefix(uintptr_t function_start)
{
    for (size_t gap = 0; gap <= SANITIZER_PREFIX_SIZE; gap += SANITIZER_PREFIX_SIZE) {
        uintptr_t address = function_start - gap - sizeof(struct instr_function_prefix);
        const struct instr_function_prefix *prefix = (const void *)address;
        if (!is_readable(address) || !is_readable(address + sizeof(uint64_t)))
            return NULL;
        if (prefix->magic == INSTR_FUNCTION_MAGIC)
            return prefix;
    }
    return NULL;
}

/* Returns the .eh_frame_hdr of the object that contains `address`, or null. */
static const void *find_index(struct stack_walk *walk, uintptr_t address)
{
    struct dl_find_object *object = &walk->object;
    if ((address < (uintptr_t)object->dlfo_map_start ||
         address >= (uintptr_t)object->dlfo_map_end) &&
        _dl_find_object((void *)address, object))
        return NULL;
    return object->dlfo_eh_frame;
}

static const struct cached_frame *find_frame(struct stack_walk *walk)
{
    /* A return address may lie after the end of the function that made the call. */
    uintptr_t address = walk->program_counter - !walk->is_interrupted;
    const void *index = find_index(walk, address);
    struct cached_frame *cached =
        &cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
    uint32_t generation = atomic_load_explicit(&cache_generation, memory_order_relaxed);
    if (index && cached->address == address && cached->index == index &&
        cached->generation == generation)
        return cached;
    struct frame_description description;
    if (!index || !describe_frame(index, address, &description))
        return NULL;
    cached->address = 0; /* another thread may fork at any point */
    atomic_signal_fence(memory_order_seq_cst);
    cached->index = index;
    cached->generation = generation;
    cached->prefix = find_prefix(description.function_start);
    cached->rule = description.rule;
    cached->is_signal_frame = description.is_signal_frame;
    atomic_signal_fence(memory_order_seq_cst);
    cached->address = address;
    return cached;
}

/* Returns 0 if the value is unknown. */
static uintptr_t evaluate_rule(struct stack_walk *walk, struct value_rule rule, uintptr_t cfa,
                               uintptr_t current_value)
{
    if (rule.base == BASE_UNCHANGED)
        return current_value;
    uintptr_t base = rule.base == BASE_CFA             ? cfa
                     : rule.base == BASE_STACK_POINTER ? walk->stack_pointer
                     : rule.base == BASE_FRAME_POINTER ? walk->frame_pointer
                                                       : 0;
    if (!base)
        return 0;
    return rule.is_indirect ? read_stack_word(walk, base + rule.offset) : base + rule.offset;
}

#ifdef __x86_64__

enum { RETURN_ADDRESS_SIZE = sizeof(uintptr_t) };

#define READ_REGISTERS(walk)                                                                       \
    __asm__ volatile("movq %%rbp, %0\n\tmovq %%rsp, %1\n\tleaq 0(%%rip), %2"                       \
                     : "=a"((walk).frame_pointer), "=c"((walk).stack_pointer),                     \
                       "=d"((walk).program_counter))

static uintptr_t strip_return_address(uintptr_t address)
{
    return address;
}

/* libc's signal trampoline has call frame information. */
static bool leave_signal_trampoline(struct stack_walk *, const struct cached_frame *)
{
    return false;
}

#else

enum { RETURN_ADDRESS_SIZE = 0 };

/* No link register is needed: the asm clobbers it, so the prologue has saved it. */
#define READ_REGISTERS(walk)                                                                       \
    __asm__ volatile("mov %0, x29\n\tmov %1, sp\n\tadr %2, ."                                      \
                     : "=r"((walk).frame_pointer), "=r"((walk).stack_pointer),                     \
                       "=r"((walk).program_counter)                                                \
                     :                                                                             \
                     : "x30")

/* Removes a pointer authentication code. */
static uintptr_t strip_return_address(uintptr_t address)
{
    register uintptr_t x30 __asm__("x30") = address;
    __asm__("hint #7" : "+r"(x30)); /* xpaclri */
    return x30;
}

/* The kernel's signal trampoline has no complete call frame information, so it is recognized by its
 * code: `mov x8, #SYS_rt_sigreturn; svc #0`. */
static bool leave_signal_trampoline(struct stack_walk *walk, const struct cached_frame *frame)
{
    const uint32_t *code = (const uint32_t *)walk->program_counter;
    if ((frame && !frame->is_signal_frame) || walk->program_counter % sizeof *code ||
        !is_readable(walk->program_counter) || code[0] != 0xd2801168 || code[1] != 0xd4000001)
        return false;
    uintptr_t context = walk->stack_pointer + sizeof(siginfo_t);
    walk->frame_pointer =
        read_stack_word(walk, context + offsetof(ucontext_t, uc_mcontext.regs[29]));
    walk->link_register =
        read_stack_word(walk, context + offsetof(ucontext_t, uc_mcontext.regs[30]));
    walk->stack_pointer = read_stack_word(walk, context + offsetof(ucontext_t, uc_mcontext.sp));
    walk->program_counter = read_stack_word(walk, context + offsetof(ucontext_t, uc_mcontext.pc));
    return walk->is_interrupted = true;
}

#endif

/* Interrupted code without usable call frame information is most likely a PLT entry, which leaves
 * the stack as the call made it. */
static const struct cached_frame plt_frame = {
    .rule = {.cfa = {RETURN_ADDRESS_SIZE, BASE_STACK_POINTER, false},
             .return_address = {-RETURN_ADDRESS_SIZE,
                                RETURN_ADDRESS_SIZE ? BASE_CFA : BASE_UNCHANGED, true}}};

/* Moves `walk` to the caller of its frame, and sets `prefix` to that of the frame's function, or
 * null. Returns false if the caller's stack pointer is unknown. */
static bool leave_frame(struct stack_walk *walk, const struct instr_function_prefix **prefix)
{
    const struct cached_frame *frame = find_frame(walk);
    *prefix = NULL;
    if (leave_signal_trampoline(walk, frame))
        return true;
    if (walk->is_interrupted && (!frame || frame->rule.cfa.base == BASE_UNKNOWN))
        frame = &plt_frame;
    uintptr_t cfa = frame ? evaluate_rule(walk, frame->rule.cfa, 0, 0) : 0;
    if (!cfa || (!frame->is_signal_frame && cfa < walk->stack_pointer + !walk->is_interrupted))
        return false;
    walk->program_counter = strip_return_address(
        evaluate_rule(walk, frame->rule.return_address, cfa, walk->link_register));
    walk->frame_pointer = evaluate_rule(walk, frame->rule.frame_pointer, cfa, walk->frame_pointer);
    walk->stack_pointer = cfa;
    walk->link_register = 0;
    walk->is_interrupted = frame->is_signal_frame;
    *prefix = frame->prefix;
    return true;
}

__attribute__((noinline)) size_t unwind_stack(call_visitor *visit, void *data)
{
    struct stack_walk walk; /* an initializer of this size would call memset */
    READ_REGISTERS(walk);
    walk.link_register = 0;
    walk.is_interrupted = true;
    walk.readable_page = walk.stack_pointer / MIN_PAGE_SIZE;
    walk.object.dlfo_map_start = walk.object.dlfo_map_end = NULL;
    size_t frame_count = 0, signal_frame_count = 0;
    /* Beyond the base of a fiber, the stack may be uninitialized. */
    VALGRIND_DISABLE_ERROR_REPORTING;
    for (const struct instr_function_prefix *prefix;
         walk.program_counter && signal_frame_count < MAX_SIGNAL_FRAMES &&
         leave_frame(&walk, &prefix);
         frame_count++) {
        signal_frame_count += walk.is_interrupted;
        if (prefix &&
            !visit(prefix, (const void *)(walk.stack_pointer - RETURN_ADDRESS_SIZE), data))
            break;
    }
    VALGRIND_ENABLE_ERROR_REPORTING;
    return frame_count;
}

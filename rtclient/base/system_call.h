/* Direct system calls. Unlike libc's wrappers they preserve errno, are not cancellation points,
 * cannot be interposed by the program, and work before relocation. A failure returns a negative
 * errno. */
#ifndef INSTR_RTCLIENT_BASE_SYSTEM_CALL_H
#define INSTR_RTCLIENT_BASE_SYSTEM_CALL_H

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static inline long invoke_system_call(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                     x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                  \
    invoke_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS(name, ...) SYS_PADDED(SYS_##name, __VA_ARGS__ __VA_OPT__(, ) 0, 0, 0, 0, 0, 0, 0)

/* MADV_COLD fails on locked memory. A seccomp filter may forbid munlock if nothing is locked. */
static inline bool is_memory_locked(void *address, size_t size)
{
    return SYS(madvise, address, size, MADV_COLD) == -EINVAL;
}

/* Whether mlockall(MCL_FUTURE) is in effect. */
static inline bool are_new_mappings_locked(void)
{
    long page = SYS(mmap, NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page < 0)
        return false;
    bool is_locked = is_memory_locked((void *)page, 1);
    SYS(munmap, page, 1);
    return is_locked;
}

/* As mmap, but returns a negative errno on failure. After mlockall(MCL_FUTURE), a mapping counts
 * against RLIMIT_MEMLOCK until it is unlocked, which can fail it or another thread's. So one page
 * is then unlocked and enlarged. */
static inline long map_pages(void *address, size_t size, int protection, int flags, int file,
                             size_t offset)
{
    enum { MIN_LARGE_SIZE = 256 << 10 };
    long result = size >= MIN_LARGE_SIZE && are_new_mappings_locked()
                      ? -EAGAIN
                      : SYS(mmap, address, size, protection, flags, file, offset);
    if (result != -EAGAIN)
        return result;
    long page = SYS(mmap, NULL, 1, protection, flags & ~MAP_FIXED, file, offset);
    if (page < 0)
        return page;
    SYS(munlock, page, 1);
    int remap_flags = MREMAP_MAYMOVE | (flags & MAP_FIXED ? MREMAP_FIXED : 0);
    if ((result = SYS(mremap, page, 1, size, remap_flags, address)) < 0)
        SYS(munmap, page, 1);
    return result;
}

/* Maps `size` bytes of `file` from `offset`, or private zero pages if `file` is -1. A non-null
 * `fixed_address` replaces the mapping at that address. Returns null on failure. */
static inline void *map_temporary_memory(void *fixed_address, size_t size, int file, size_t offset)
{
    int flags =
        (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (fixed_address ? MAP_FIXED : 0);
    long address =
        map_pages(fixed_address, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, offset);
    return address < 0 ? NULL : (void *)address;
}

/* Keeps a mapping out of core dumps, and returns it to the program's RLIMIT_MEMLOCK if
 * mlockall(MCL_FUTURE) has locked it. */
static inline void exclude_from_dumps_and_locks(void *address, size_t size)
{
    SYS(madvise, address, size, MADV_DONTDUMP);
    if (is_memory_locked(address, size))
        SYS(munlock, address, size);
}

/* As map_temporary_memory, for memory that stays mapped. */
static inline void *map_memory(void *fixed_address, size_t size, int file, size_t offset)
{
    void *memory = map_temporary_memory(fixed_address, size, file, offset);
    if (memory)
        exclude_from_dumps_and_locks(memory, size);
    return memory;
}

/* Maps `size` private bytes that read as zero again in a forked child. Returns null on failure. */
static inline void *map_wipe_on_fork_memory(size_t size)
{
    void *memory = map_memory(NULL, size, -1, 0);
    if (memory)
        SYS(madvise, memory, size, MADV_WIPEONFORK);
    return memory;
}

#endif

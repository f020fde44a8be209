/* libinstr_heap: records calls of the allocator and passes them on.
 *
 * libc's functions are exported, so that they are interposed from the first allocation. The C++
 * library's `new` and `delete` call them. Every function also has a wrapper that is reached by
 * redirection (redirect.h). An export calls the next definition and a redirected wrapper the first,
 * because a preloaded allocator may itself forward to the export.
 *
 * A block is recorded after it is made and before it is freed, so its events lie within its life.
 */
#include "proto/heap.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/wrappers/heap_ownership.h"
#include "rtclient/wrappers/heap_thunks.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

// clang-format off
#define WRAPPED(X)                                                                                 \
    X(free) X(malloc) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(posix_memalign)          \
    X(valloc) X(pvalloc)
// clang-format on

#include "rtclient/wrappers/next_function.h"

enum heap_site { MALLOC, CALLOC, REALLOC, MEMALIGN, FREE, TRANSFER, MAP, UNMAP, SITE_COUNT };

static const uint8_t table[] = {
#embed "heap.sites"
};

static struct instr_module module = {
    .abi_version = INSTR_ABI_VERSION,
    .site_count = SITE_COUNT,
    .table_size = sizeof table,
    .table = table,
};

/* Until the constructor runs, every caller is a library that is starting up. */
static struct address_range loader = {0, UINTPTR_MAX};
/* Spans the loader and libc, so that one comparison recognizes a call from the executable. */
static struct address_range system_code = {0, UINTPTR_MAX};
static struct address_range libc, allocator, wrappers;
static struct address_range stream_buffer_code, memory_stream_code, wide_memory_stream_code;
static _Atomic uint8_t requester_flags;

static enum : uint8_t { IN_LIBC, IN_LIBRARY, IN_EXECUTABLE } allocator_location;
/* The executable's allocator calls the exports, which therefore see all of its blocks. */
static _Atomic bool is_executable_forwarding;
static bool has_thunks;
/* The blocks of the thread's last allocation and of its free in progress. They identify nested
 * calls within an allocator in the executable, which has no address range of its own. */
static thread_local uintptr_t last_allocated_block, freeing_block;
/* The thread is in an allocator function that a redirected wrapper or a thunk called. */
static thread_local bool is_in_allocator_call;

struct call {
    const void *return_address, *frame;
    bool is_export;
};

#define CURRENT_CALL(is_export)                                                                    \
    ((struct call){__builtin_return_address(0), __builtin_frame_address(0), is_export})

/* Returns true if another wrapper on the stack records this operation, as when jemalloc's `delete`
 * calls `free`. After a tail call the return address is in that wrapper. `is_same_block` is true if
 * an enclosing or nested wrapper has handled the same block. */
ALWAYS_INLINE bool is_duplicate(struct call call, bool is_same_block)
{
    if (!UNLIKELY(allocator_location != IN_LIBC))
        return false;
    if (allocator_location == IN_LIBRARY)
        return is_in_range(allocator, call.return_address) ||
               is_in_range(wrappers, call.return_address);
    if (call.is_export && !is_executable_forwarding)
        is_executable_forwarding = true;
    return !call.is_export && (is_executable_forwarding || is_same_block);
}

ALWAYS_INLINE enum requester classify_caller(const void *caller)
{
    if (!UNLIKELY(is_in_range(system_code, caller)))
        return REQUESTER_PROGRAM;
    if (is_in_range(loader, caller))
        return REQUESTER_SYSTEM;
    if (!is_in_range(libc, caller))
        return REQUESTER_PROGRAM;
    if (is_in_range(stream_buffer_code, caller))
        return REQUESTER_SYSTEM;
    return is_in_range(memory_stream_code, caller) || is_in_range(wide_memory_stream_code, caller)
               ? REQUESTER_PROGRAM
               : libc_requester;
}

ALWAYS_INLINE void *record_allocation(struct call call, enum heap_site site, void *block,
                                      size_t size, uintptr_t replaced)
{
    bool is_same_block = !call.is_export && last_allocated_block == (uintptr_t)block;
    if (!call.is_export)
        last_allocated_block = (uintptr_t)block;
    if (!block || is_duplicate(call, is_same_block) || !should_record_event())
        return block;
    uint64_t requester = classify_caller(call.return_address) | requester_flags;
    if (!call.is_export && allocator_location == IN_EXECUTABLE && !has_thunks)
        requester |= REQUESTER_FLAG_PARTIAL;
    if (site == REALLOC)
        record_timed_event(&module, site, call.frame,
                           (uint64_t[]){(uintptr_t)block, size, requester, replaced}, 4);
    else
        record_timed_event(&module, site, call.frame,
                           (uint64_t[]){(uintptr_t)block, size, requester}, 3);
    return block;
}

ALWAYS_INLINE void record_free(struct call call, uintptr_t block)
{
    if (block && !is_duplicate(call, !call.is_export && block == freeing_block) &&
        should_record_event())
        record_timed_event(&module, FREE, call.frame, &(uint64_t){block}, 1);
}

void record_transfer(const void *block)
{
    if (block && should_record_event())
        record_timed_event(&module, TRANSFER, __builtin_frame_address(0),
                           &(uint64_t){(uintptr_t)block}, 1);
}

/* Resizing to 0 bytes frees the block. Returns the `replaced` field of the `allocate` event. */
ALWAYS_INLINE uintptr_t begin_reallocation(struct call call, uintptr_t block, bool has_size)
{
    if (!has_size)
        record_free(call, block);
    return has_size ? block : 0;
}

#define RECORD_EXPORT(site, block, size) record_allocation(CURRENT_CALL(true), site, block, size, 0)

EXPORT void *malloc(size_t size)
{
    return RECORD_EXPORT(MALLOC, NEXT(malloc)(size), size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return RECORD_EXPORT(CALLOC, NEXT(calloc)(count, size), count * size);
}

EXPORT void *realloc(void *block, size_t size)
{
    uintptr_t replaced = begin_reallocation(CURRENT_CALL(true), (uintptr_t)block, size);
    return record_allocation(CURRENT_CALL(true), REALLOC, NEXT(realloc)(block, size), size,
                             replaced);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return RECORD_EXPORT(MEMALIGN, NEXT(memalign)(alignment, size), size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return RECORD_EXPORT(MEMALIGN, NEXT(aligned_alloc)(alignment, size), size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = NEXT(posix_memalign)(block, alignment, size);
    if (!error)
        RECORD_EXPORT(MEMALIGN, *block, size);
    return error;
}

EXPORT void *valloc(size_t size)
{
    return RECORD_EXPORT(MEMALIGN, NEXT(valloc)(size), size);
}

EXPORT void *pvalloc(size_t size)
{
    return RECORD_EXPORT(MEMALIGN, NEXT(pvalloc)(size), size);
}

EXPORT void free(void *block)
{
    record_free(CURRENT_CALL(true), (uintptr_t)block);
    NEXT(free)(block);
}

/* The wrappers that are reached by redirection or from a thunk (heap_thunks.h). */
#define WRAP_ALLOCATION(site, invoke, size, replaced)                                              \
    word result = invoke;                                                                          \
    return result ? (word)record_allocation(call, site, (void *)result, size, replaced) : 0
#define WRAP_MALLOC(invoke, size) WRAP_ALLOCATION(MALLOC, invoke, size, 0)
#define WRAP_CALLOC(invoke, size) WRAP_ALLOCATION(CALLOC, invoke, size, 0)
#define WRAP_MEMALIGN(invoke, size) WRAP_ALLOCATION(MEMALIGN, invoke, size, 0)
#define WRAP_REALLOC(invoke, size)                                                                 \
    word replaced = begin_reallocation(call, a, b);                                                \
    WRAP_ALLOCATION(REALLOC, invoke, size, replaced)
#define WRAP_REALLOC_ARRAY(invoke, size)                                                           \
    word replaced = begin_reallocation(call, a, (b != 0) & (c != 0));                              \
    WRAP_ALLOCATION(REALLOC, invoke, size, replaced)
#define WRAP_RESIZE(invoke, size)                                                                  \
    word result = invoke;                                                                          \
    if (result >= b)                                                                               \
        record_allocation(call, REALLOC, (void *)a, size, a);                                      \
    return result
#define WRAP_POSIX_MEMALIGN(invoke, size)                                                          \
    word result = invoke;                                                                          \
    if (!(int)result)                                                                              \
        record_allocation(call, MEMALIGN, *(void **)a, size, 0);                                   \
    return result
/* The last store also prevents a tail call, which would hide this wrapper from is_duplicate. */
#define WRAP_FREE(invoke, size)                                                                    \
    record_free(call, a);                                                                          \
    freeing_block = a;                                                                             \
    invoke;                                                                                        \
    freeing_block = 0;                                                                             \
    return 0

ALWAYS_INLINE word call_allocator(allocator_function *function, word a, word b, word c, word d,
                                  word e)
{
    last_allocated_block = 0;
    is_in_allocator_call = true;
    word result = function(a, b, c, d, e);
    is_in_allocator_call = false;
    return result;
}

#define WRAPPER_BODY(function, kind, size)                                                         \
    struct call call = CURRENT_CALL(false);                                                        \
    WRAP_##kind(call_allocator(function, a, b, c, d, e), size)

#define DEFINE_WRAPPERS(name, kind, size)                                                          \
    static allocator_function *original_##name;                                                    \
    static word wrap_##name(word a, word b, word c, word d, word e)                                \
    {                                                                                              \
        WRAPPER_BODY(original_##name, kind, size);                                                 \
    }                                                                                              \
    word __instr_heap_##name(word a, word b, word c, word d, word e, allocator_function *original) \
    {                                                                                              \
        WRAPPER_BODY(original, kind, size);                                                        \
    }
ALLOCATOR_FUNCTIONS(DEFINE_WRAPPERS)

/* The wrappers of mmap, munmap and mremap, which are reached only by redirection. They skip the
 * allocator's own calls, because its blocks already account for that memory. */
static typeof(&mmap) original_mmap;
static typeof(&munmap) original_munmap;
static typeof(&mremap) original_mremap;
static size_t page_size;

/* With a `replaced` address, the range is anonymous only if the one at that address was. */
ALWAYS_INLINE void record_range(struct call call, enum heap_site site, const void *start,
                                size_t size, const void *replaced)
{
    if (is_in_allocator_call ||
        (allocator_location == IN_LIBRARY && is_in_range(allocator, call.return_address)) ||
        (uintptr_t)start % page_size || !should_record_event())
        return;
    uint64_t words[] = {(uintptr_t)start, roundup(size, page_size), requester_flags,
                        (uintptr_t)replaced};
    record_timed_event(&module, site, call.frame, words, site == MAP ? 4 : 2);
}

static void *wrap_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset)
{
    void *start = original_mmap(hint, size, protection, flags, file, offset);
    if (start != MAP_FAILED && flags & (MAP_ANONYMOUS | MAP_FIXED))
        record_range(CURRENT_CALL(false), flags & MAP_ANONYMOUS ? MAP : UNMAP, start, size, NULL);
    return start;
}

static int wrap_munmap(void *start, size_t size)
{
    record_range(CURRENT_CALL(false), UNMAP, start, size, NULL);
    return original_munmap(start, size);
}

/* Both ABIs pass the variadic `target` like a named parameter. */
static void *wrap_mremap(void *old_start, size_t old_size, size_t size, int flags, void *target)
{
    size_t released_size = flags & MREMAP_DONTUNMAP ? 0 : old_size;
    record_range(CURRENT_CALL(false), UNMAP, old_start, released_size, NULL);
    void *start = original_mremap(old_start, old_size, size, flags, target);
    bool has_failed = start == MAP_FAILED;
    record_range(CURRENT_CALL(false), MAP, has_failed ? old_start : start,
                 has_failed ? released_size : size, old_start);
    return start;
}

static void redirect_mapping_functions(void)
{
    page_size = getauxval(AT_PAGESZ);
    struct function_lookup lookups[] = {
        {.name = "mmap", .destination = (void **)&original_mmap},
        {.name = "munmap", .destination = (void **)&original_munmap},
        {.name = "mremap", .destination = (void **)&original_mremap},
    };
    find_functions(lookups, sizeof lookups / sizeof *lookups, LOOKUP_NEXT);
    struct redirection redirections[] = {{"mmap", original_mmap, wrap_mmap},
                                         {"mmap64", original_mmap, wrap_mmap},
                                         {"munmap", original_munmap, wrap_munmap},
                                         {"mremap", original_mremap, wrap_mremap}};
    redirect_functions(redirections, sizeof redirections / sizeof *redirections);
}

void __instr_heap_register_thunks(void)
{
    has_thunks = true;
}

void __instr_heap_finish_startup(void)
{
    requester_flags = 0;
}

static void *find_first_function(const char *name)
{
    return (void *)find_function(name, LOOKUP_FIRST).start;
}

/* libc's own extensions call `realloc` and `free`, except for the `cfree` of old programs. */
static void *find_extension(const char *name)
{
    if (allocator_location == IN_LIBC)
        return strcmp(name, "cfree") ? NULL : (void *)find_function(name, LOOKUP_OLD_VERSION).start;
    void *function = find_first_function(name);
    bool is_in_allocator = allocator_location == IN_EXECUTABLE ? is_in_executable(function)
                                                               : is_in_range(allocator, function);
    return is_in_allocator ? function : NULL;
}

static void redirect_allocator(void)
{
#define LIBC_ENTRY(name, ...) {#name, original_##name = find_first_function(#name), wrap_##name},
#define EXTENSION_ENTRY(name, ...) {#name, original_##name = find_extension(#name), wrap_##name},
    struct redirection redirections[] = {LIBC_FUNCTIONS(LIBC_ENTRY) OPERATOR_FUNCTIONS(
        EXTENSION_ENTRY) EXTENSION_FUNCTIONS(EXTENSION_ENTRY)};
    redirect_functions(redirections, sizeof redirections / sizeof *redirections);
}

static struct address_range join_ranges(struct address_range left, struct address_range right)
{
    uintptr_t start = MIN(left.start, right.start);
    return (struct address_range){start,
                                  MAX(left.start + left.size, right.start + right.size) - start};
}

__attribute__((constructor)) static void initialize_wrappers(void)
{
    find_next_functions();
    stream_buffer_code = find_function("_IO_file_doallocate", LOOKUP_NEXT);
    memory_stream_code = find_function("_IO_str_overflow", LOOKUP_NEXT);
    wide_memory_stream_code = find_function("_IO_wstr_overflow", LOOKUP_NEXT);
    libc = find_object((void *)stream_buffer_code.start);
    loader = find_object((void *)getauxval(AT_BASE));
    system_code = join_ranges(libc, loader);
    wrappers = find_object(&module);

    void *first_malloc = find_first_function("malloc");
    allocator = find_object(first_malloc);
    if (!is_in_range(libc, first_malloc))
        allocator_location = is_in_executable(first_malloc) ? IN_EXECUTABLE : IN_LIBRARY;
    if (has_thunks || !is_needed_by_executable("libinstr_heap"))
        requester_flags = REQUESTER_FLAG_HOSTED;
    redirect_libc_functions();
    redirect_allocator();
    redirect_mapping_functions();
}

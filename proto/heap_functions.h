/* The allocator functions that libinstr_heap wraps, as X(name, kind, size in bytes).
 * `a`, `b`, `c` and `d` are a function's parameters, and `result` is its return value.
 * rtclient/wrappers/heap.c has a macro WRAP_<kind> for each kind. */
#ifndef INSTR_PROTO_HEAP_FUNCTIONS_H
#define INSTR_PROTO_HEAP_FUNCTIONS_H

// clang-format off
#define LIBC_FUNCTIONS(X)                                                                          \
    X(free, FREE, 0) X(malloc, MALLOC, a) X(calloc, CALLOC, a * b) X(realloc, REALLOC, b)          \
    X(memalign, MEMALIGN, b) X(aligned_alloc, MEMALIGN, b) X(posix_memalign, POSIX_MEMALIGN, c)    \
    X(valloc, MEMALIGN, a) X(pvalloc, MEMALIGN, a)

#define NEW_FORMS(X, prefix)                                                                       \
    X(prefix, MALLOC, a) X(prefix##RKSt9nothrow_t, MALLOC, a)                                      \
    X(prefix##St11align_val_t, MEMALIGN, a) X(prefix##St11align_val_tRKSt9nothrow_t, MEMALIGN, a)

#define DELETE_FORMS(X, prefix)                                                                    \
    X(prefix, FREE, 0) X(prefix##m, FREE, 0) X(prefix##RKSt9nothrow_t, FREE, 0)                    \
    X(prefix##St11align_val_t, FREE, 0) X(prefix##mSt11align_val_t, FREE, 0)                       \
    X(prefix##St11align_val_tRKSt9nothrow_t, FREE, 0)

#define OPERATOR_FUNCTIONS(X)                                                                      \
    NEW_FORMS(X, _Znwm) NEW_FORMS(X, _Znam) DELETE_FORMS(X, _ZdlPv) DELETE_FORMS(X, _ZdaPv)

#define TCMALLOC_FORMS(X, new, delete)                                                             \
    X(new, MALLOC, a) X(new##_nothrow, MALLOC, a) X(new##_aligned, MEMALIGN, a)                    \
    X(new##_aligned_nothrow, MEMALIGN, a) X(delete, FREE, 0) X(delete##_sized, FREE, 0)            \
    X(delete##_nothrow, FREE, 0) X(delete##_aligned, FREE, 0) X(delete##_sized_aligned, FREE, 0)   \
    X(delete##_aligned_nothrow, FREE, 0)

#define MIMALLOC_FORMS(X, name, kind, size)                                                        \
    X(name, kind, size) X(name##_aligned, kind, size) X(name##_aligned_at, kind, size)

/* These and OPERATOR_FUNCTIONS need not call malloc or free, so they are wrapped if the object that
 * defines malloc defines them. */
#define EXTENSION_FUNCTIONS(X)                                                                     \
    X(cfree, FREE, 0) X(free_sized, FREE, 0) X(free_aligned_sized, FREE, 0)                        \
    X(reallocarray, REALLOC_ARRAY, b * c) X(reallocf, REALLOC, b)                                  \
    /* jemalloc */                                                                                 \
    X(mallocx, MALLOC, a) X(rallocx, REALLOC, b) X(xallocx, RESIZE, result < b + c ? result : b + c) \
    X(dallocx, FREE, 0) X(sdallocx, FREE, 0)                                                       \
    /* tcmalloc */                                                                                 \
    X(tc_malloc, MALLOC, a) X(tc_malloc_skip_new_handler, MALLOC, a) X(tc_calloc, CALLOC, a * b)   \
    X(tc_realloc, REALLOC, b) X(tc_memalign, MEMALIGN, b) X(tc_posix_memalign, POSIX_MEMALIGN, c)  \
    X(tc_valloc, MEMALIGN, a) X(tc_pvalloc, MEMALIGN, a) X(tc_free, FREE, 0) X(tc_cfree, FREE, 0)  \
    X(tc_free_sized, FREE, 0)                                                                      \
    TCMALLOC_FORMS(X, tc_new, tc_delete) TCMALLOC_FORMS(X, tc_newarray, tc_deletearray)            \
    /* mimalloc */                                                                                 \
    MIMALLOC_FORMS(X, mi_malloc, MALLOC, a) MIMALLOC_FORMS(X, mi_zalloc, CALLOC, a)                \
    MIMALLOC_FORMS(X, mi_calloc, CALLOC, a * b) MIMALLOC_FORMS(X, mi_realloc, REALLOC, b)          \
    MIMALLOC_FORMS(X, mi_rezalloc, REALLOC, b) MIMALLOC_FORMS(X, mi_recalloc, REALLOC_ARRAY, b * c) \
    X(mi_malloc_small, MALLOC, a) X(mi_zalloc_small, CALLOC, a) X(mi_mallocn, MALLOC, a * b)       \
    X(mi_reallocn, REALLOC_ARRAY, b * c) X(mi_reallocarray, REALLOC_ARRAY, b * c)                  \
    X(mi_reallocf, REALLOC, b) X(mi_memalign, MEMALIGN, b) X(mi_aligned_alloc, MEMALIGN, b)        \
    X(mi_posix_memalign, POSIX_MEMALIGN, c) X(mi_valloc, MEMALIGN, a) X(mi_pvalloc, MEMALIGN, a)   \
    X(mi_new, MALLOC, a) X(mi_new_nothrow, MALLOC, a) X(mi_new_n, MALLOC, a * b)                   \
    X(mi_new_aligned, MEMALIGN, a) X(mi_new_aligned_nothrow, MEMALIGN, a)                          \
    X(mi_new_realloc, REALLOC, b) X(mi_new_reallocn, REALLOC_ARRAY, b * c)                         \
    X(mi_strdup, MALLOC, strlen((char *)result) + 1)                                               \
    X(mi_strndup, MALLOC, strlen((char *)result) + 1)                                              \
    X(mi_free, FREE, 0) X(mi_cfree, FREE, 0) X(mi_free_size, FREE, 0) X(mi_free_aligned, FREE, 0)  \
    X(mi_free_size_aligned, FREE, 0)
// clang-format on

#endif

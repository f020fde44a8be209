/* Routes calls to a wrapper where symbol interposition cannot: the wrapper library was loaded by
 * dlopen or after libc, the caller was loaded with RTLD_DEEPBIND, or an allocator is preloaded.
 * Nothing here allocates, changes errno or writes to an instruction. */
#ifndef INSTR_RTCLIENT_WRAPPERS_REDIRECT_H
#define INSTR_RTCLIENT_WRAPPERS_REDIRECT_H

#include <stddef.h>
#include <stdint.h>

struct address_range {
    uintptr_t start, size;
};

static inline bool is_in_range(struct address_range range, const void *address)
{
    return (uintptr_t)address - range.start < range.size;
}

/* The wrapper library's own definitions are never returned. */
enum lookup_mode {
    LOOKUP_FIRST, /* the first definition in load order */
    LOOKUP_NEXT,  /* the first after the wrapper library; LOOKUP_FIRST if there is none */
    /* LOOKUP_NEXT, but an old symbol version whose implementation differs from the default's */
    LOOKUP_OLD_VERSION,
};

struct function_lookup {
    const char *name;
    void **destination; /* receives the function's address, or NULL; may itself be NULL */
    /* Set by find_functions; initially zero. */
    struct address_range code;
    uint32_t hash;
    bool is_final;
};

/* Looks up several functions in one pass over the loaded objects. */
void find_functions(struct function_lookup *lookups, size_t count, enum lookup_mode mode);

/* Returns the code of the function `name`, or an empty range at address 0. */
struct address_range find_function(const char *name, enum lookup_mode mode);

/* Returns the mapping of the loaded object that contains `address`, or an empty range. */
struct address_range find_object(const void *address);

bool is_in_executable(const void *address);
/* Returns true if a DT_NEEDED entry of the executable contains `library_name`. */
bool is_needed_by_executable(const char *library_name);

struct redirection {
    const char *name;
    void *original; /* from find_function; NULL skips this entry */
    void *wrapper;
};

/* Makes every reference to `name` that is or will be bound to `original` reach `wrapper`. Clears
 * `original` in the entries that cannot be redirected. Call it from a constructor, when no object
 * is being relocated. */
void redirect_functions(struct redirection *redirections, size_t count);

#endif

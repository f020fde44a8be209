/* Wrappers of the libc functions that return heap blocks to their caller. They see indirect calls
 * and those of uninstrumented code, which have no call site. libc's internal calls bypass them. */
#include "rtclient/wrappers/heap_ownership.h"

#include "rtclient/wrappers/redirect.h"

#include <errno.h>
#include <glob.h>
#include <netdb.h>
#include <stdarg.h>
#include <wchar.h>
#include <wordexp.h>

// clang-format off
/* Every block that these leave allocated is the caller's. fclose resizes a memory stream's. */
#define ALLOCATING_FUNCTIONS(X)                                                                    \
    X(strdup) X(__strdup) X(strndup) X(__strndup) X(wcsdup) X(getline) X(getdelim) X(__getdelim)   \
    X(realpath) X(canonicalize_file_name) X(getcwd) X(get_current_dir_name) X(tempnam)             \
    X(fdopen) X(fmemopen) X(fopencookie) X(popen) X(tmpfile) X(tmpfile64)                          \
    X(open_memstream) X(open_wmemstream) X(fclose) X(setmntent) X(opendir) X(fdopendir)            \
    X(fts_open) X(fts_read) X(fts_children) X(fts64_open) X(fts64_read) X(fts64_children)          \
    X(tsearch) X(hcreate) X(hcreate_r) X(backtrace_symbols)                                        \
    X(getifaddrs) X(if_nameindex) X(duplocale) X(__sched_cpualloc)                                 \
    X(_obstack_begin) X(_obstack_newchunk) X(argz_create) X(argz_create_sep) X(argz_add)           \
    X(argz_add_sep) X(argz_append) X(argz_insert) X(argz_replace) X(envz_add) X(envz_merge)        \
    X(pthread_getattr_np) X(pthread_attr_setaffinity_np)                                           \
    X(posix_spawn_file_actions_addopen) X(posix_spawn_file_actions_addclose)                       \
    X(posix_spawn_file_actions_adddup2)

/* The same holds for these once libc has cached the character conversion of the locale. */
#define CONVERTING_FUNCTIONS(X)                                                                    \
    X(regcomp) X(regexec)                                                                          \
    X(__isoc99_vsscanf) X(__isoc99_vfscanf) X(__isoc23_vsscanf) X(__isoc23_vfscanf)                \
    X(__isoc99_vswscanf) X(__isoc23_vswscanf)

/* These may also fill libc's caches (users, translations, character sets), or call the program
 * back. X(name, a statement that transfers the caller's blocks, given the parameters `a` to `f`
 * and `result`). */
#define CACHING_FUNCTIONS(X)                                                                       \
    X(newlocale, record_transfer((void *)result))                                                  \
    X(iconv_open, record_transfer((void *)result))                                                 \
    X(fopen, record_transfer((void *)result))                                                      \
    X(fopen64, record_transfer((void *)result))                                                    \
    X(vasprintf, transfer_string((char **)a, (int)result))                                         \
    X(__vasprintf_chk, transfer_string((char **)a, (int)result))                                   \
    X(scandir, transfer_entries((void ***)b, (int)result))                                         \
    X(scandir64, transfer_entries((void ***)b, (int)result))                                       \
    X(scandirat, transfer_entries((void ***)c, (int)result))                                       \
    X(scandirat64, transfer_entries((void ***)c, (int)result))                                     \
    X(glob, transfer_paths((glob_t *)d, (int)result))                                              \
    X(glob64, transfer_paths((glob_t *)d, (int)result))                                            \
    X(wordexp, transfer_words((wordexp_t *)b, (int)result))                                        \
    X(getaddrinfo, transfer_addresses((struct addrinfo **)d, (int)result))

/* X(name, its va_list form, named parameters, their names). */
#define VARIADIC_FUNCTIONS(X)                                                                      \
    X(asprintf, vasprintf, (word a, word b, ...), a, b)                                            \
    X(__asprintf_chk, __vasprintf_chk, (word a, word c, word b, ...), a, c, b)                     \
    X(__isoc99_sscanf, __isoc99_vsscanf, (word a, word b, ...), a, b)                              \
    X(__isoc99_fscanf, __isoc99_vfscanf, (word a, word b, ...), a, b)                              \
    X(__isoc99_swscanf, __isoc99_vswscanf, (word a, word b, ...), a, b)                            \
    X(__isoc23_sscanf, __isoc23_vsscanf, (word a, word b, ...), a, b)                              \
    X(__isoc23_fscanf, __isoc23_vfscanf, (word a, word b, ...), a, b)                              \
    X(__isoc23_swscanf, __isoc23_vswscanf, (word a, word b, ...), a, b)
// clang-format on

/* All of these functions take at most six integers or pointers, and return one. */
typedef uintptr_t word;
#define PARAMETERS word a, word b, word c, word d, word e, word f
#define ARGUMENTS a, b, c, d, e, f

thread_local enum requester libc_requester = REQUESTER_LIBC;

static void load_character_conversion(void)
{
    int saved_errno = errno;
    libc_requester = REQUESTER_SYSTEM;
    mbrtowc(NULL, "", 1, &(mbstate_t){});
    errno = saved_errno;
}

/* Transfers `array`, and the `count` blocks that it points to from `first_index` on. */
static void transfer_array(void **array, size_t first_index, size_t count)
{
    record_transfer(array);
    for (size_t i = 0; i < count; i++)
        record_transfer(array[first_index + i]);
}

static void transfer_string(char **string, int length)
{
    if (length >= 0)
        record_transfer(*string);
}

static void transfer_entries(void ***entries, int count)
{
    if (count >= 0)
        transfer_array(*entries, 0, count);
}

static void transfer_paths(const glob_t *paths, int error)
{
    if (!error)
        transfer_array((void **)paths->gl_pathv, paths->gl_offs, paths->gl_pathc);
}

static void transfer_words(const wordexp_t *words, int error)
{
    if (!error)
        transfer_array((void **)words->we_wordv, words->we_offs, words->we_wordc);
}

static void transfer_addresses(struct addrinfo **list, int error)
{
    for (const struct addrinfo *entry = error ? NULL : *list; entry; entry = entry->ai_next) {
        record_transfer(entry);
        record_transfer(entry->ai_canonname);
    }
}

#define DEFINE_WRAPPER(name, owner, before, after)                                                 \
    static word (*original_##name)(PARAMETERS);                                                    \
    static word wrap_##name(PARAMETERS)                                                            \
    {                                                                                              \
        enum requester previous = libc_requester;                                                  \
        before;                                                                                    \
        libc_requester = owner;                                                                    \
        word result = original_##name(ARGUMENTS);                                                  \
        libc_requester = previous;                                                                 \
        after;                                                                                     \
        return result;                                                                             \
    }
#define DEFINE_ALLOCATING(name) DEFINE_WRAPPER(name, REQUESTER_PROGRAM, , )
#define DEFINE_CONVERTING(name)                                                                    \
    DEFINE_WRAPPER(name, REQUESTER_PROGRAM, load_character_conversion(), )
#define DEFINE_CACHING(name, transfer) DEFINE_WRAPPER(name, REQUESTER_SYSTEM, , transfer)
ALLOCATING_FUNCTIONS(DEFINE_ALLOCATING)
CONVERTING_FUNCTIONS(DEFINE_CONVERTING)
CACHING_FUNCTIONS(DEFINE_CACHING)

/* Both ABIs pass a va_list as its address. */
#define FIRST_SIX(a, b, c, d, e, f, ...) a, b, c, d, e, f
#define DEFINE_VARIADIC(name, list_form, parameters, ...)                                          \
    static void *original_##name;                                                                  \
    static word wrap_##name parameters                                                             \
    {                                                                                              \
        va_list list;                                                                              \
        va_start(list, b);                                                                         \
        word result = wrap_##list_form(FIRST_SIX(__VA_ARGS__, (word)(&list), 0, 0, 0, 0));         \
        va_end(list);                                                                              \
        return result;                                                                             \
    }
VARIADIC_FUNCTIONS(DEFINE_VARIADIC)

#define ALL_FUNCTIONS(X)                                                                           \
    ALLOCATING_FUNCTIONS(X) CONVERTING_FUNCTIONS(X) CACHING_FUNCTIONS(X) VARIADIC_FUNCTIONS(X)
#define LOOKUP(function, ...) {.name = #function, .destination = (void **)&original_##function},
#define REDIRECTION(function, ...) {#function, original_##function, wrap_##function},

void redirect_libc_functions(void)
{
    struct function_lookup lookups[] = {ALL_FUNCTIONS(LOOKUP)};
    find_functions(lookups, sizeof lookups / sizeof *lookups, LOOKUP_NEXT);
    struct redirection redirections[] = {ALL_FUNCTIONS(REDIRECTION)};
    redirect_functions(redirections, sizeof redirections / sizeof *redirections);
}

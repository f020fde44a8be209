#include "pass/sinks/trace/library_functions.h"

#include <string.h>

// clang-format off
static const char *const names[] = {
    /* Reads and writes. */
    "read", "pread", "readv", "preadv", "preadv2", "write", "pwrite", "writev", "pwritev", "pwritev2",
    "sendfile", "splice", "tee", "vmsplice", "copy_file_range", "eventfd_read", "eventfd_write",
    "getrandom", "ioctl", "syslog", "vsyslog",
    /* Sockets and message queues. */
    "accept", "accept4", "connect", "shutdown", "recv", "recvfrom", "recvmsg", "recvmmsg",
    "send", "sendto", "sendmsg", "sendmmsg", "msgrcv", "msgsnd",
    "mq_receive", "mq_timedreceive", "mq_send", "mq_timedsend",
    /* Files and directories. */
    "open", "openat", "creat", "close", "stat", "lstat", "fstat", "fstatat", "statx", "access",
    "truncate", "ftruncate", "fallocate", "posix_fallocate", "rename", "renameat", "renameat2",
    "unlink", "unlinkat", "remove", "mkdir", "mkdirat", "rmdir", "opendir", "readdir", "scandir",
    /* Streams. glibc's inline getc_unlocked and putc_unlocked call the last two for their I/O. */
    "fopen", "freopen", "fclose", "fflush", "fflush_unlocked", "fseek", "fseeko",
    "fread", "fread_unlocked", "fgets", "fgets_unlocked", "fgetc", "getc", "getchar", "getline",
    "getdelim", "scanf", "fscanf", "vscanf", "vfscanf",
    "fwrite", "fwrite_unlocked", "fputs", "fputs_unlocked", "puts", "fputc", "putc", "putchar",
    "printf", "fprintf", "dprintf", "vprintf", "vfprintf", "vdprintf", "__uflow", "__overflow",
    /* Polling. */
    "poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "epoll_pwait2", "aio_suspend",
    /* Sleeping. */
    "sleep", "usleep", "nanosleep", "clock_nanosleep", "thrd_sleep", "sched_yield", "thrd_yield",
    "pause", "sigsuspend", "sigwait", "sigwaitinfo", "sigtimedwait",
    /* Syncing. */
    "fsync", "fdatasync", "sync", "syncfs", "sync_file_range", "msync", "tcdrain",
    /* Locks and conditions. */
    "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_spin_lock",
    "pthread_rwlock_rdlock", "pthread_rwlock_timedrdlock", "pthread_rwlock_clockrdlock",
    "pthread_rwlock_wrlock", "pthread_rwlock_timedwrlock", "pthread_rwlock_clockwrlock",
    "pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "pthread_barrier_wait",
    "sem_wait", "sem_timedwait", "sem_clockwait", "semop", "semtimedop",
    "mtx_lock", "mtx_timedlock", "cnd_wait", "cnd_timedwait", "flock", "lockf", "fcntl",
    /* Waiting for threads and processes, and starting processes. */
    "pthread_join", "pthread_timedjoin_np", "pthread_clockjoin_np", "thrd_join",
    "wait", "wait3", "wait4", "waitpid", "waitid",
    "fork", "vfork", "posix_spawn", "posix_spawnp", "system", "popen", "pclose",
    /* Name lookup. */
    "getaddrinfo", "getnameinfo", "gethostbyname", "gethostbyname_r", "gethostbyname2",
    "gethostbyname2_r", "gethostbyaddr", "gethostbyaddr_r", "res_query", "res_search", "res_nquery",
    "res_nsearch", "getpwnam", "getpwnam_r", "getpwuid", "getpwuid_r", "getgrnam", "getgrnam_r",
    "getgrgid", "getgrgid_r",
    /* libstdc++. Its mutexes and sleep_for are inline, and call libc. */
    "_ZNSo5flushEv",
    "_ZNSt6thread4joinEv",
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE",
    "_ZNSt28__atomic_futex_unsigned_base19_M_futex_wait_untilEPjjbNSt6chrono8durationIlSt5ratioILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE",
    "_ZNSt28__atomic_futex_unsigned_base26_M_futex_wait_until_steadyEPjjbNSt6chrono8durationIlSt5ratioILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE",
    "_ZNSt8__detail11__wait_implEPKvRNS_16__wait_args_baseE",
    "_ZNSt8__detail17__wait_until_implEPKvRNS_16__wait_args_baseERKNSt6chrono8durationIlSt5ratioILl1ELl1000000000EEEE",
    /* libc++. */
    "_ZNSt3__113basic_ostreamIcNS_11char_traitsIcEEE5flushEv",
    "_ZNSt3__16thread4joinEv",
    "_ZNSt3__15mutex4lockEv",
    "_ZNSt3__115recursive_mutex4lockEv",
    "_ZNSt3__111timed_mutex4lockEv",
    "_ZNSt3__121recursive_timed_mutex4lockEv",
    "_ZNSt3__119__shared_mutex_base4lockEv",
    "_ZNSt3__119__shared_mutex_base11lock_sharedEv",
    "_ZNSt3__118condition_variable4waitERNS_11unique_lockINS_5mutexEEE",
    "_ZNSt3__118condition_variable15__do_timed_waitERNS_11unique_lockINS_5mutexEEENS_6chrono10time_pointINS5_12system_clockENS5_8durationIxNS_5ratioILl1ELl1000000000EEEEEEE",
    "_ZNSt3__117__assoc_sub_state4waitEv",
    "_ZNSt3__117__assoc_sub_state10__sub_waitERNS_11unique_lockINS_5mutexEEE",
    "_ZNSt3__120__libcpp_atomic_waitEPVKvi",
    "_ZNSt3__120__libcpp_atomic_waitEPVKNS_17__cxx_atomic_implIiNS_22__cxx_atomic_base_implIiEEEEi",
    "_ZNSt3__111this_thread9sleep_forERKNS_6chrono8durationIxNS_5ratioILl1ELl1000000000EEEEE",
};

/* Symbols that get_base_name does not reduce to a name above. */
static const struct {
    const char *symbol, *name;
} aliases[] = {
    {"preadv64v2", "preadv2"},
    {"pwritev64v2", "pwritev2"},
    {"__getdelim", "getline"}, /* called by glibc's inline getline */
};
// clang-format on

GHashTable *index_library_functions(void)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_hash_table_insert(index, (void *)names[i], (void *)names[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        g_hash_table_insert(index, (void *)aliases[i].symbol, (void *)aliases[i].name);
    return index;
}

/* Undoes the renaming by glibc's headers: for _FORTIFY_SOURCE, for the C standard's version, and
 * for 64-bit file offsets. The caller frees the result. */
static char *get_base_name(const char *symbol)
{
    static const struct {
        const char *prefix, *suffix;
    } affixes[] = {{"__", "_chk"}, {"__", "_2"}, {"__isoc99_", ""}, {"__isoc23_", ""}, {"", "64"}};
    char *name = g_strdup(symbol);
    for (size_t i = 0; i < G_N_ELEMENTS(affixes); i++) {
        size_t prefix_length = strlen(affixes[i].prefix);
        if (!g_str_has_prefix(name, affixes[i].prefix) ||
            !g_str_has_suffix(name + prefix_length, affixes[i].suffix))
            continue;
        size_t length = strlen(name) - prefix_length - strlen(affixes[i].suffix);
        memmove(name, name + prefix_length, length);
        name[length] = '\0';
    }
    return name;
}

const char *find_library_function(GHashTable *index, const char *symbol)
{
    g_autofree char *name = get_base_name(symbol);
    return g_hash_table_lookup(index, name);
}

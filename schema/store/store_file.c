#include "schema/store/store_file.h"

#include "common/units.h"
#include "schema/store/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Connections in WAL mode hold a read lock on this byte, and the last one to close removes the WAL
 * only if it gets a write lock (https://sqlite.org/walformat.html). */
enum { SQLITE_SHARED_LOCK_OFFSET = 0x40000002 };
/* Far past the bytes that SQLite locks. */
#define COLLECTOR_LOCKS_OFFSET (INT64_C(1) << 48)
#define WRITE_LOCK_OFFSET (COLLECTOR_LOCKS_OFFSET - 1)
/* Held while waiting for the write lock, so that its holder cannot at once take it again. */
#define TURNSTILE_OFFSET (COLLECTOR_LOCKS_OFFSET - 2)
/* Several times what a collector takes to notice that its store was replaced. */
#define FOREIGN_WAL_TIMEOUT_US (5 * G_TIME_SPAN_SECOND)

/* All zero if there is no file named `path` plus `suffix`. */
static struct stat stat_with_suffix(const char *path, const char *suffix)
{
    g_autofree char *name = g_strconcat(path, suffix, NULL);
    struct stat status;
    return stat(name, &status) ? (struct stat){} : status;
}

static int64_t get_modified_ns(struct stat status)
{
    return status.st_mtim.tv_sec * (int64_t)NS_PER_SECOND + status.st_mtim.tv_nsec;
}

struct store_file_stamp store_file_get_stamp(const char *path)
{
    return (struct store_file_stamp){get_modified_ns(stat_with_suffix(path, "")),
                                     get_modified_ns(stat_with_suffix(path, "-wal"))};
}

uint64_t store_file_get_size(const char *path)
{
    /* The WAL lies beside the target of a symbolic link. */
    g_autofree char *target = realpath(path, NULL);
    return stat_with_suffix(path, "").st_size +
           stat_with_suffix(target ? target : path, "-wal").st_size;
}

uint64_t store_file_get_wal_capacity(const char *path)
{
    return stat_with_suffix(path, "-wal").st_blocks * S_BLKSIZE;
}

/* Returns the lock type that fcntl leaves in the request, or -1. */
static int control_lock(int descriptor, int command, short type, int64_t offset)
{
    struct flock lock = {.l_type = type, .l_start = offset, .l_len = 1};
    return descriptor < 0 || fcntl(descriptor, command, &lock) ? -1 : lock.l_type;
}

/* One descriptor per file, never closed: that would drop the POSIX locks of every other SQLite
 * connection to it in this process, such as those of a program that loads the SQL extension. */
static int get_cached_descriptor(const char *path)
{
    static GMutex mutex;
    static GHashTable *descriptors;
    struct stat status;
    if (stat(path, &status))
        return -1;
    g_autofree char *identity =
        g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    if (!descriptors)
        descriptors = g_hash_table_new(g_str_hash, g_str_equal);
    void *cached;
    if (g_hash_table_lookup_extended(descriptors, identity, NULL, &cached))
        return GPOINTER_TO_INT(cached);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0)
        g_hash_table_insert(descriptors, g_steal_pointer(&identity), GINT_TO_POINTER(descriptor));
    return descriptor;
}

bool store_file_lock(int descriptor, uint32_t number)
{
    return control_lock(descriptor, F_OFD_SETLK, F_WRLCK, COLLECTOR_LOCKS_OFFSET + number) ==
           F_WRLCK;
}

bool store_file_is_locked(const char *path, int descriptor, uint32_t number)
{
    return control_lock(descriptor >= 0 ? descriptor : get_cached_descriptor(path), F_OFD_GETLK,
                        F_WRLCK, COLLECTOR_LOCKS_OFFSET + number) == F_WRLCK;
}

/* Polls, because a blocking request has no timeout. A file system without locks counts as success.
 */
static bool await_lock(int descriptor, int64_t offset, int64_t deadline_us)
{
    while (control_lock(descriptor, F_OFD_SETLK, F_WRLCK, offset) < 0 &&
           (errno == EAGAIN || errno == EACCES)) {
        if (g_get_monotonic_time() > deadline_us)
            return false;
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

bool store_file_lock_writes(int descriptor)
{
    int64_t deadline_us = g_get_monotonic_time() + STORE_BUSY_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
    /* A waiter that was stopped inside the turnstile delays the others, but does not block them. */
    await_lock(descriptor, TURNSTILE_OFFSET, g_get_monotonic_time() + G_TIME_SPAN_SECOND / 10);
    bool is_locked = await_lock(descriptor, WRITE_LOCK_OFFSET, deadline_us);
    control_lock(descriptor, F_OFD_SETLK, F_UNLCK, TURNSTILE_OFFSET);
    return is_locked;
}

void store_file_unlock_writes(int descriptor)
{
    control_lock(descriptor, F_OFD_SETLK, F_UNLCK, WRITE_LOCK_OFFSET);
}

/* SQLite takes no lock on a WAL, so closing a descriptor of one releases nothing of SQLite's. */
static int open_wal(const char *path, int flags)
{
    g_autofree char *name = g_strconcat(path, "-wal", NULL);
    return open(name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

/* The byte of a WAL that is locked to say that it belongs to the database with `inode`. */
static int64_t get_owner_offset(ino_t inode)
{
    return (int64_t)(inode % (INT64_MAX - 1));
}

int store_file_claim_wal(const char *path, int descriptor)
{
    int wal = open_wal(path, O_RDWR);
    struct stat status;
    if (!fstat(descriptor, &status))
        control_lock(wal, F_OFD_SETLK, F_RDLCK, get_owner_offset(status.st_ino));
    return wal;
}

static bool has_foreign_wal(const char *path)
{
    int wal = open_wal(path, O_RDONLY);
    if (wal < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    bool is_claimed = !fcntl(wal, F_OFD_GETLK, &lock) && lock.l_type == F_RDLCK && lock.l_len == 1;
    close(wal);
    return is_claimed && lock.l_start != get_owner_offset(stat_with_suffix(path, "").st_ino);
}

bool store_file_await_own_wal(const char *path)
{
    int64_t deadline_us = g_get_monotonic_time() + FOREIGN_WAL_TIMEOUT_US;
    while (has_foreign_wal(path)) {
        if (g_get_monotonic_time() > deadline_us)
            return false;
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

/* A store is untrusted input, and a view or a trigger in it could run forever. */
static void disable_schema_code(sqlite3 *db)
{
    static const struct {
        int option, value;
    } settings[] = {
        {SQLITE_DBCONFIG_ENABLE_VIEW, false},
        {SQLITE_DBCONFIG_ENABLE_TRIGGER, false},
        {SQLITE_DBCONFIG_TRUSTED_SCHEMA, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        sqlite3_db_config(db, settings[i].option, settings[i].value, NULL);
    sqlite3_drop_modules(db, (const char *[]){"dbstat", NULL});
}

/* `parameters` is the query part of a URI. */
static int open_database(const char *path, const char *parameters, const char *script, sqlite3 **db)
{
    g_autofree char *location = g_filename_to_uri(path, NULL, NULL);
    g_autofree char *uri = g_strconcat(location, "?", parameters, NULL);
    int status = sqlite3_open_v2(
        uri, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    if (status)
        return status;
    sqlite3_busy_timeout(*db, STORE_BUSY_TIMEOUT_MS);
    disable_schema_code(*db);
    status = sqlite3_exec(*db, script, NULL, NULL, NULL);
    /* The first read opens the WAL. */
    return status ? status
                  : sqlite3_exec(*db, "PRAGMA ignore_check_constraints = ON; PRAGMA user_version",
                                 NULL, NULL, NULL);
}

/* Opens `path` read-only without creating a WAL or its index. SQLite would create both as this
 * user, so that no writer could use or remove them. */
static int open_without_creating(const char *path, sqlite3 **db, bool *is_snapshot)
{
    int descriptor = get_cached_descriptor(path);
    control_lock(descriptor, F_OFD_SETLKW, F_RDLCK, SQLITE_SHARED_LOCK_OFFSET);
    struct stat wal = stat_with_suffix(path, "-wal");
    *is_snapshot = !wal.st_nlink || !stat_with_suffix(path, "-shm").st_size;
    int status;
    if (!*is_snapshot)
        status = open_database(path, "mode=ro&readonly_shm=1", "", db);
    else if (wal.st_size) /* a WAL that was copied without its index; SQLite builds one in private
                             memory */
        status =
            open_database(path, "mode=ro&vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE", db);
    else
        status = open_database(path, "mode=ro&immutable=1", "", db);
    control_lock(descriptor, F_OFD_SETLK, F_UNLCK, SQLITE_SHARED_LOCK_OFFSET);
    return status;
}

int store_file_connect_in_place(const char *path, sqlite3 **db)
{
    /* An exclusive connection keeps the index of the WAL in memory, and an empty WAL takes no
     * block. */
    return open_database(path, "",
                         "PRAGMA busy_timeout = 1000; PRAGMA locking_mode = EXCLUSIVE;"
                         "PRAGMA journal_mode = MEMORY",
                         db);
}

int store_file_connect(const char *path, bool is_reader, sqlite3 **db, bool *is_snapshot)
{
    *is_snapshot = false;
    /* Readers open for writing where they may: only then can the last one remove the WAL. */
    if (!is_reader ||
        (!faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) && !volume_get_network_type(path))) {
        int status = open_database(path, "", "", db);
        bool cannot_create_wal = status == SQLITE_IOERR || status == SQLITE_FULL ||
                                 status == SQLITE_CANTOPEN || status == SQLITE_READONLY;
        if (!is_reader || !cannot_create_wal)
            return status;
        sqlite3_close(*db);
        if (!stat_with_suffix(path, "-wal").st_size) {
            *is_snapshot = true;
            return open_database(path, "mode=ro&immutable=1", "", db);
        }
    }
    return open_without_creating(path, db, is_snapshot);
}

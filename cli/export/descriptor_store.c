#include "cli/export/descriptor_store.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The name of a database in this VFS is its descriptor in decimal. */
static const char vfs_name[] = "instr-descriptor";

struct descriptor_file {
    sqlite3_file base;
    int descriptor;
};

static int get_descriptor(const sqlite3_file *file)
{
    return ((const struct descriptor_file *)file)->descriptor;
}

static int close_file(sqlite3_file *)
{
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
    ssize_t count = pread(get_descriptor(file), buffer, size, offset);
    if (count < 0)
        return SQLITE_IOERR_READ;
    memset((char *)buffer + count, 0, size - count);
    return count < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_file(sqlite3_file *file, const void *buffer, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, count; done < size; done += count) {
        count =
            pwrite(get_descriptor(file), (const char *)buffer + done, size - done, offset + done);
        if (count < 0)
            return errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    }
    return SQLITE_OK;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(get_descriptor(file), size) ? SQLITE_IOERR_TRUNCATE : SQLITE_OK;
}

static int sync_file(sqlite3_file *file, int)
{
    return fdatasync(get_descriptor(file)) ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int get_file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(get_descriptor(file), &status))
        return SQLITE_IOERR_FSTAT;
    *size = status.st_size;
    return SQLITE_OK;
}

static int ignore_lock(sqlite3_file *, int)
{
    return SQLITE_OK;
}

static int check_reserved_lock(sqlite3_file *, int *is_reserved)
{
    *is_reserved = false;
    return SQLITE_OK;
}

static int control_file(sqlite3_file *, int, void *)
{
    return SQLITE_NOTFOUND;
}

static int get_sector_size(sqlite3_file *)
{
    return 4096;
}

static int get_device_characteristics(sqlite3_file *)
{
    return 0;
}

/* Version 1 has no shared memory, so SQLite ignores a request for a write-ahead log. */
static const sqlite3_io_methods io_methods = {
    .iVersion = 1,
    .xClose = close_file,
    .xRead = read_file,
    .xWrite = write_file,
    .xTruncate = truncate_file,
    .xSync = sync_file,
    .xFileSize = get_file_size,
    .xLock = ignore_lock,
    .xUnlock = ignore_lock,
    .xCheckReservedLock = check_reserved_lock,
    .xFileControl = control_file,
    .xSectorSize = get_sector_size,
    .xDeviceCharacteristics = get_device_characteristics,
};

static int open_file(sqlite3_vfs *, const char *name, sqlite3_file *file, int flags, int *out_flags)
{
    file->pMethods = NULL;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return SQLITE_CANTOPEN;
    *(struct descriptor_file *)file =
        (struct descriptor_file){{&io_methods}, (int)strtol(name, NULL, 10)};
    if (out_flags)
        *out_flags = flags;
    return SQLITE_OK;
}

/* SQLite looks for a journal or a write-ahead log of the database; there is none. */
static int check_access(sqlite3_vfs *, const char *, int, int *exists)
{
    *exists = false;
    return SQLITE_OK;
}

static int copy_name(sqlite3_vfs *, const char *name, int size, char *full_name)
{
    g_strlcpy(full_name, name, size);
    return SQLITE_OK;
}

static void register_vfs(void)
{
    static sqlite3_vfs vfs;
    if (vfs.zName)
        return;
    vfs = *sqlite3_vfs_find(NULL);
    vfs.zName = vfs_name;
    vfs.szOsFile = sizeof(struct descriptor_file);
    vfs.xOpen = open_file;
    vfs.xAccess = check_access;
    vfs.xFullPathname = copy_name;
    sqlite3_vfs_register(&vfs, false);
}

struct store *descriptor_store_create(int descriptor, const char *path, GError **error)
{
    register_vfs();
    g_autofree char *name = g_strdup_printf("%d", descriptor);
    sqlite3 *db;
    if (sqlite3_open_v2(name, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs_name) ||
        sqlite3_exec(db, "PRAGMA journal_mode = MEMORY; PRAGMA temp_store = MEMORY", NULL, NULL,
                     NULL)) {
        fail(error, "%s: %s", path, sqlite3_errmsg(db));
        sqlite3_close(db);
        return NULL;
    }
    struct store *store = store_create_in(db, path, error);
    if (store)
        store_begin(store);
    return store;
}

bool descriptor_store_commit(struct store *store, GError **error)
{
    /* Every store is in WAL mode, which these two bytes of the database header select. */
    enum { FORMAT_VERSIONS_OFFSET = 18 };
    static const uint8_t wal_versions[] = {2, 2};
    if (!store_commit(store, error))
        return false;
    sqlite3_file *file;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return !write_file(file, wal_versions, sizeof wal_versions, FORMAT_VERSIONS_OFFSET) ||
           fail(error, "%s: %s", store->path, g_strerror(errno));
}

/* The file of a store: SQLite connections to it, and the byte-range locks on it. */
#ifndef INSTR_SCHEMA_STORE_STORE_FILE_H
#define INSTR_SCHEMA_STORE_STORE_FILE_H

#include <sqlite3.h>
#include <stdint.h>

enum { STORE_BUSY_TIMEOUT_MS = 30000 };

/* Changes whenever the file or its write-ahead log (WAL) does. */
struct store_file_stamp {
    int64_t file_modified_ns, wal_modified_ns; /* 0 if there is no such file */
};

struct store_file_stamp store_file_get_stamp(const char *path);

/* Opens the database at `path`, which is absolute and has no symbolic link, and returns a SQLite
 * status. The caller closes `*db` whatever the status. The connection runs no view, trigger or
 * virtual table that the file defines.
 *
 * A reader that cannot write the file, or finds it on a network file system, creates no file
 * beside it. If that leaves it without the
 * shared index of the WAL, it cannot see later writes, and `*is_snapshot` is set. */
int store_file_connect(const char *path, bool is_reader, sqlite3 **db, bool *is_snapshot);

/* As store_file_connect, for STORE_UPDATE_IN_PLACE. */
int store_file_connect_in_place(const char *path, sqlite3 **db);

/* Bytes in the file and its WAL. */
uint64_t store_file_get_size(const char *path);
/* Bytes that are allocated to the WAL, which it can use even on a full disk. */
uint64_t store_file_get_wal_capacity(const char *path);

/* The write lock is held during every write transaction and every checkpoint. SQLite before 3.51.3
 * can lose a transaction if a commit resets the WAL while another connection starts a checkpoint
 * (https://sqlite.org/wal.html#walresetbug). Returns false after STORE_BUSY_TIMEOUT_MS. */
bool store_file_lock_writes(int descriptor);
void store_file_unlock_writes(int descriptor);

/* SQLite finds a WAL by its name, and would apply it to any file that is moved to `path`. This
 * opens the WAL, and marks it as that of the database `descriptor` until the result is closed.
 * Returns -1 if there is no WAL. */
int store_file_claim_wal(const char *path, int descriptor);
/* Waits a few seconds while the WAL beside `path` is marked as that of another file. Returns false
 * if it still is. */
bool store_file_await_own_wal(const char *path);

/* Each collector holds a numbered lock, which lasts until `descriptor` is closed. */
bool store_file_lock(int descriptor, uint32_t number);
/* Whether a descriptor other than `descriptor`, which may be -1, holds that lock on `path`. */
bool store_file_is_locked(const char *path, int descriptor, uint32_t number);

#endif

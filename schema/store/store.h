/* An open store: the SQLite file, its format version, and helpers that run SQL on it. A store is
 * not thread-safe; open one per thread. Any number of processes may write to the file. */
#ifndef INSTR_SCHEMA_STORE_STORE_H
#define INSTR_SCHEMA_STORE_STORE_H

#include "common/error.h"
#include "schema/store/store_file.h"

enum { STORE_APPLICATION_ID = 0x696e7372 /* "insr" */, STORE_VERSION = 3 };

/* The numbers of both enums are stored. */
enum process_state {
    PROCESS_RUNNING = 0,
    PROCESS_EXITED = 1,   /* by exit(), _exit() or a return from main */
    PROCESS_ABRUPT = 2,   /* by a signal; before format 3 also by _exit() or exec */
    PROCESS_SURVIVED = 3, /* it outlived the command of `instrd run` */
    PROCESS_UNKNOWN = 4,  /* its collector stopped first */
    PROCESS_REPLACED = 5, /* by exec */
    PROCESS_STATE_COUNT,
};

enum gap_reason {
    GAP_UNDELIVERED = 0, /* the collector was absent, or too slow */
    GAP_PAUSED = 1,
    GAP_STORE_FAILED = 2,        /* for example, the disk was full */
    GAP_DISABLED = 3,            /* some functions were switched off */
    GAP_NOT_EXTRACTED = 4,       /* outside the window of `instr-query extract` */
    GAP_DISK_RESERVE = 5,        /* events were only summarized, to leave space on the volume */
    GAP_STORE_REMOVED = 6,       /* the events are in a store that was deleted or replaced */
    GAP_ADDRESS_SPACE_LIMIT = 7, /* the runtime could not map memory */
    GAP_FILE_SIZE_LIMIT = 8,     /* RLIMIT_FSIZE kept buffers or counters out of the shared file */
    GAP_NO_DESCRIPTORS = 9,      /* the process had none for its socket */
    GAP_UNREACHABLE = 10, /* the collector listened, but the process could not open its socket */
    GAP_COLLECTOR_NO_DESCRIPTORS = 11, /* the collector had none for the shared file */
    GAP_REASON_COUNT,
};

/* Display names. Both functions accept any stored number. */
const char *get_process_state_name(int64_t state);
const char *get_gap_reason_name(int64_t reason);

enum store_mode {
    STORE_READ,
    STORE_UPDATE, /* the file must exist */
    STORE_CREATE, /* a missing file is created with mode 0600 */
    /* As STORE_UPDATE, for a disk with no room for a WAL. There is no journal on disk, so a crash
     * during a commit can corrupt the store. Fails with SQLITE_BUSY if the store is open elsewhere.
     */
    STORE_UPDATE_IN_PLACE,
};

struct store {
    sqlite3 *db;     /* null while disconnected */
    char *path;      /* as the caller gave it, for messages */
    char *real_path; /* absolute, with no symbolic link */
    /* The first failure of the functions below. While it is set they do nothing, so a sequence of
     * calls needs only one check, by store_check or store_commit. Its code is SQLite's, and
     * SQLITE_FULL for any lack of space. */
    GError *error;
    struct store_state *state; /* private to store.c */
};

/* Refuses, without changing it, a file that is not a store or has a newer format. Refuses to
 * write on a network file system. */
struct store *store_open(const char *path, enum store_mode mode, GError **error);
/* The two halves of store_open. A store can connect again after store_disconnect, to the file that
 * is then at its `real_path`. It takes its numbered locks again. */
struct store *store_new(const char *path);
bool store_connect(struct store *store, enum store_mode mode, GError **error);
/* Finalizes all statements. */
void store_disconnect(struct store *store);
/* A descriptor of the file, which stays the store's; -1 for a reader. */
int store_get_descriptor(const struct store *store);
/* Creates the tables in the empty database `db`, and takes ownership of it even on failure. `path`
 * is used only in error messages. */
struct store *store_create_in(sqlite3 *db, const char *path, GError **error);
void store_close(struct store *store);
typedef struct store Store;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* `sql` is a string constant, prepared once. `types` has a letter per parameter, and the arguments
 * must have exactly these types and outlive the statement's use:
 *
 *     i  int64_t     n  int64_t, null if 0     t  const char *, or null
 *     u  16 bytes    b  GBytes *
 *
 * Returns the statement, ready for store_next_row, or null after a failure. */
sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...);
/* Steps to the next row. A statement left before its last row holds a read transaction, which stops
 * the write-ahead log from shrinking, until sqlite3_reset. */
bool store_next_row(struct store *store, sqlite3_stmt *statement);
/* Runs a statement to its end. Returns the first column of its first row, or 0. */
int64_t store_run(struct store *store, const char *sql, const char *types, ...);
/* Runs a script of statements that have no parameters. One that writes needs store_begin. */
void store_execute(struct store *store, const char *script);
/* A copy of the first column of a statement's first row, or null. The caller frees it. */
GBytes *store_query_blob(struct store *store, const char *sql, const char *types, ...);
/* If store->error is SQLITE_CORRUPT, which loses only the rows of one page, clears it and returns
 * true. */
bool store_ignore_corruption(struct store *store);
/* Moves store->error to `error`. Returns true if there was none. */
bool store_check(struct store *store, GError **error);

/* A write transaction. Commit rolls back if anything in it failed, or if the volume has no room
 * for the file's new size. */
void store_begin(struct store *store);
bool store_commit(struct store *store, GError **error);

/* Bytes in pages that hold data. */
int64_t store_get_used_bytes(struct store *store);

/* Each collector holds a numbered lock until it exits. Number 0 is the daemon's. */
enum { STORE_DAEMON_LOCK = 0 };
bool store_hold_lock(struct store *store, uint32_t number);
/* A process row that says PROCESS_RUNNING means PROCESS_UNKNOWN once its collector is dead. */
bool store_collector_is_alive(struct store *store, uint32_t number);

#endif

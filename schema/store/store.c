#include "schema/store/store.h"

#include "schema/store/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct store_state {
    enum store_mode mode;
    GHashTable *statements; /* of the current connection, by the address of their SQL */
    GPtrArray *connections; /* the current connection, and those that it has replaced */
    GPtrArray *all_statements;
    bool is_snapshot; /* see store_file_connect; the connection is replaced once `stamp` is outdated
                       */
    struct store_file_stamp stamp;
    int descriptor;     /* of a writer, for locks */
    GArray *held_locks; /* the uint32_t numbers passed to store_hold_lock */
    bool is_in_transaction;
};

static const char format_1[] = {
#embed "schema.sql"
    , 0};

/* Step N takes a store from format N to N + 1. Later formats differ only in the values that
 * columns may hold, so a reader needs no step but the first. */
static const char *const migrations[STORE_VERSION] = {format_1, "", ""};

const char *get_process_state_name(int64_t state)
{
    static const char *const names[PROCESS_STATE_COUNT] = {
        [PROCESS_RUNNING] = "running",       [PROCESS_EXITED] = "exited",
        [PROCESS_ABRUPT] = "ended abruptly", [PROCESS_SURVIVED] = "still running",
        [PROCESS_UNKNOWN] = "end unknown",   [PROCESS_REPLACED] = "replaced by exec",
    };
    return names[(uint64_t)state < PROCESS_STATE_COUNT ? state : PROCESS_UNKNOWN];
}

const char *get_gap_reason_name(int64_t reason)
{
    static const char *const names[GAP_REASON_COUNT] = {
        [GAP_UNDELIVERED] = "collector absent or behind",
        [GAP_PAUSED] = "paused",
        [GAP_STORE_FAILED] = "store not writable",
        [GAP_DISABLED] = "functions disabled",
        [GAP_NOT_EXTRACTED] = "not extracted",
        [GAP_DISK_RESERVE] = "disk nearly full",
        [GAP_STORE_REMOVED] = "store deleted or replaced",
        [GAP_ADDRESS_SPACE_LIMIT] = "address space limit",
        [GAP_FILE_SIZE_LIMIT] = "file size limit",
        [GAP_NO_DESCRIPTORS] = "process out of descriptors",
        [GAP_UNREACHABLE] = "socket unreachable",
        [GAP_COLLECTOR_NO_DESCRIPTORS] = "collector out of descriptors",
    };
    return (uint64_t)reason < GAP_REASON_COUNT ? names[reason] : "unknown";
}

static void record_sqlite_error(struct store *store)
{
    if (store->error)
        return;
    int code = sqlite3_errcode(store->db), cause = sqlite3_system_errno(store->db);
    if (code == SQLITE_NOTADB)
        fail(&store->error, "%s: not an instr store", store->path);
    else if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause)
        fail(&store->error, "%s: %s", store->path, g_strerror(cause));
    else
        fail(&store->error, "%s: %s", store->path, sqlite3_errmsg(store->db));
    bool lacks_space =
        sqlite3_extended_errcode(store->db) == SQLITE_IOERR_SHMSIZE ||
        ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && (cause == ENOSPC || cause == EDQUOT));
    store->error->code = lacks_space ? SQLITE_FULL : code;
}

static void lock_writes(struct store *store)
{
    if (store->error || store->state->descriptor < 0 ||
        store_file_lock_writes(store->state->descriptor))
        return;
    fail(&store->error, "%s: another writer has kept it locked for %d s", store->path,
         STORE_BUSY_TIMEOUT_MS / 1000);
    store->error->code = SQLITE_BUSY;
}

static void connect_to_file(struct store *store)
{
    store->state->stamp = store_file_get_stamp(store->real_path);
    int status = store->state->mode == STORE_UPDATE_IN_PLACE
                     ? store_file_connect_in_place(store->real_path, &store->db)
                     : store_file_connect(store->real_path, store->state->mode == STORE_READ,
                                          &store->db, &store->state->is_snapshot);
    g_ptr_array_add(store->state->connections, store->db);
    if (status || (store->state->mode == STORE_READ &&
                   sqlite3_exec(store->db, "PRAGMA query_only = ON", NULL, NULL, NULL)))
        record_sqlite_error(store);
}

/* A snapshot connection would mix its cached pages with those of a later writer. The old connection
 * stays open, because callers may hold its statements. */
static void reconnect_if_changed(struct store *store)
{
    struct store_file_stamp stamp = store_file_get_stamp(store->real_path);
    if (!stamp.file_modified_ns || !memcmp(&stamp, &store->state->stamp, sizeof stamp))
        return;
    g_hash_table_remove_all(store->state->statements);
    connect_to_file(store);
}

static int bind_parameter(sqlite3_stmt *statement, int position, char type, va_list *arguments)
{
    if (type == 't')
        return sqlite3_bind_text(statement, position, va_arg(*arguments, const char *), -1, NULL);
    if (type == 'u')
        return sqlite3_bind_blob(statement, position, va_arg(*arguments, const void *), 16, NULL);
    if (type == 'b') {
        size_t size;
        const void *data = g_bytes_get_data(va_arg(*arguments, GBytes *), &size);
        return sqlite3_bind_blob64(statement, position, size ? data : "", size, NULL);
    }
    int64_t number = va_arg(*arguments, int64_t);
    return type == 'n' && !number ? sqlite3_bind_null(statement, position)
                                  : sqlite3_bind_int64(statement, position, number);
}

static sqlite3_stmt *prepare_statement(struct store *store, const char *sql, const char *types,
                                       va_list *arguments)
{
    if (!store->error && store->state->is_snapshot)
        reconnect_if_changed(store);
    if (store->error)
        return NULL;
    int status = SQLITE_OK;
    sqlite3_stmt *statement = g_hash_table_lookup(store->state->statements, sql);
    if (statement) {
        sqlite3_reset(statement);
    } else if (!(status = sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL))) {
        g_hash_table_insert(store->state->statements, (void *)sql, statement);
        g_ptr_array_add(store->state->all_statements, statement);
    }
    for (int i = 0; !status && types[i]; i++)
        status = bind_parameter(statement, i + 1, types[i], arguments);
    if (!status)
        return statement;
    record_sqlite_error(store);
    return NULL;
}

sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = prepare_statement(store, sql, types, &arguments);
    va_end(arguments);
    return statement;
}

bool store_next_row(struct store *store, sqlite3_stmt *statement)
{
    int status = store->error ? SQLITE_DONE : sqlite3_step(statement);
    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE)
        record_sqlite_error(store);
    sqlite3_reset(statement);
    return false;
}

int64_t store_run(struct store *store, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = prepare_statement(store, sql, types, &arguments);
    va_end(arguments);
    /* A checkpoint is not read-only either. */
    bool needs_lock = !store->state->is_in_transaction && !sqlite3_stmt_readonly(statement);
    if (needs_lock)
        lock_writes(store);
    int64_t first = 0;
    if (store_next_row(store, statement)) {
        first = sqlite3_column_int64(statement, 0);
        while (store_next_row(store, statement))
            continue;
    }
    if (needs_lock)
        store_file_unlock_writes(store->state->descriptor);
    return first;
}

GBytes *store_query_blob(struct store *store, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = prepare_statement(store, sql, types, &arguments);
    va_end(arguments);
    if (!store_next_row(store, statement))
        return NULL;
    const void *data = sqlite3_column_blob(statement, 0);
    GBytes *copy = g_bytes_new(data, sqlite3_column_bytes(statement, 0));
    sqlite3_reset(statement);
    return copy;
}

bool store_ignore_corruption(struct store *store)
{
    if (!store->error || store->error->code != SQLITE_CORRUPT)
        return false;
    g_clear_error(&store->error);
    return true;
}

bool store_check(struct store *store, GError **error)
{
    if (!store->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&store->error));
    return false;
}

void store_begin(struct store *store)
{
    lock_writes(store);
    store->state->is_in_transaction = true;
    store_run(store, "BEGIN IMMEDIATE", "");
}

/* A WAL that cannot be checkpointed cannot be reused either, and then not even a deletion fits. */
static void allocate_new_pages(struct store *store)
{
    int64_t size =
        store_run(store, "PRAGMA page_count", "") * store_run(store, "PRAGMA page_size", "");
    int cause = volume_preallocate(store->state->descriptor, size);
    if (!cause)
        return;
    fail(&store->error, "%s: %s", store->path, g_strerror(cause));
    store->error->code = SQLITE_FULL;
}

bool store_commit(struct store *store, GError **error)
{
    allocate_new_pages(store);
    store_run(store, "COMMIT", "");
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    store->state->is_in_transaction = false;
    store_file_unlock_writes(store->state->descriptor);
    return store_check(store, error);
}

int64_t store_get_used_bytes(struct store *store)
{
    return (store_run(store, "PRAGMA page_count", "") -
            store_run(store, "PRAGMA freelist_count", "")) *
           store_run(store, "PRAGMA page_size", "");
}

void store_execute(struct store *store, const char *script)
{
    if (!store->error && sqlite3_exec(store->db, script, NULL, NULL, NULL))
        record_sqlite_error(store);
}

/* The file's format version; 0 for an empty database. */
static int64_t read_version(struct store *store)
{
    sqlite3_stmt *row = store_query(store,
                                    "SELECT application_id, user_version,"
                                    " (SELECT count(*) FROM sqlite_schema)"
                                    " FROM pragma_application_id, pragma_user_version",
                                    "");
    if (!store_next_row(store, row))
        return 0;
    int64_t application = sqlite3_column_int64(row, 0), version = sqlite3_column_int64(row, 1);
    bool is_empty = !application && !version && !sqlite3_column_int64(row, 2);
    sqlite3_reset(row);
    if (!is_empty && (application != STORE_APPLICATION_ID || version < 1))
        fail(&store->error, "%s: not an instr store, but some other SQLite database", store->path);
    else if (version > STORE_VERSION)
        fail(&store->error,
             "%s: store format %" G_GINT64_FORMAT " is from a newer instr; this one reads up to %d",
             store->path, version, STORE_VERSION);
    return version;
}

/* SQLite does not wait for other connections when it changes the journal mode. */
static void switch_to_wal(struct store *store)
{
    if (store->state->mode == STORE_UPDATE_IN_PLACE)
        return;
    for (int waited_ms = 0; !store->error; waited_ms++) {
        int status = sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
        if (!status)
            return;
        if (status != SQLITE_BUSY || waited_ms > STORE_BUSY_TIMEOUT_MS)
            record_sqlite_error(store);
        g_usleep(1000);
    }
}

static bool migrate_store(struct store *store, bool is_empty, GError **error)
{
    /* An empty store has no data to lose, so it is initialized without fsync. */
    store_execute(store, "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL");
    switch_to_wal(store);
    if (!is_empty)
        store_execute(store, "PRAGMA synchronous = NORMAL");
    store_begin(store);
    for (size_t version = read_version(store); !store->error && version < STORE_VERSION; version++)
        store_execute(store, migrations[version]);
    g_autofree char *stamp = g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                             STORE_APPLICATION_ID, STORE_VERSION);
    store_execute(store, stamp);
    return store_commit(store, error);
}

/* Creates the file if `mode` asks for it, because SQLite would make it world-readable. Rejects a
 * file of one byte, which SQLite would treat as an empty database. */
static bool check_file(const char *path, enum store_mode mode, GError **error)
{
    const char *network_type = mode == STORE_READ ? NULL : volume_get_network_type(path);
    if (network_type)
        return fail(error,
                    "%s: cannot write a store on a network file system (%s), where SQLite can "
                    "corrupt it; pass --db, or set INSTR_DB, with a path on a local disk",
                    path, network_type);
    if (mode == STORE_CREATE && mknod(path, S_IFREG | 0600, 0) && errno != EEXIST)
        return fail(error, "%s: %s", path, g_strerror(errno));
    struct stat status;
    if (stat(path, &status) || access(path, mode == STORE_READ ? R_OK : R_OK | W_OK))
        return fail(error, "%s: %s", path, g_strerror(errno));
    if (!S_ISREG(status.st_mode) || status.st_size == 1)
        return fail(error, "%s: not an instr store", path);
    return true;
}

/* Rejects a view, a virtual table or a generated column in place of a table of schema.sql, because
 * it could use unbounded time and memory. Objects with other names are never read. */
static void check_tables(struct store *store)
{
    sqlite3_stmt *row =
        store_query(store,
                    "SELECT name FROM sqlite_schema s WHERE type IN ('table', 'view')"
                    " AND instr(?, 'TABLE ' || lower(name) || ' ') AND iif(rootpage,"
                    " EXISTS (SELECT 1 FROM pragma_table_xinfo(s.name) WHERE hidden), true)",
                    "t", format_1);
    if (store_next_row(store, row))
        fail(&store->error,
             "%s: not an instr store: '%s' is a view or a virtual table, or has a generated column",
             store->path, sqlite3_column_text(row, 0));
    sqlite3_reset(row);
}

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

static void close_connection(void *db)
{
    sqlite3_close(db);
}

struct store *store_new(const char *path)
{
    struct store *store = g_new0(struct store, 1);
    store->state = g_new0(struct store_state, 1);
    store->path = g_strdup(path);
    store->state->statements = g_hash_table_new(NULL, NULL);
    store->state->all_statements = g_ptr_array_new_with_free_func(finalize_statement);
    store->state->connections = g_ptr_array_new_with_free_func(close_connection);
    store->state->descriptor = -1;
    store->state->held_locks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return store;
}

struct store *store_create_in(sqlite3 *db, const char *path, GError **error)
{
    g_autoptr(Store) store = store_new(path);
    store->state->mode = STORE_CREATE;
    g_ptr_array_add(store->state->connections, store->db = db);
    return migrate_store(store, true, error) ? g_steal_pointer(&store) : NULL;
}

static void open_descriptor(struct store *store)
{
    struct store_state *state = store->state;
    if ((state->descriptor = open(store->real_path, O_RDWR | O_CLOEXEC)) < 0)
        fail(&store->error, "%s: %s", store->path, g_strerror(errno));
    for (size_t i = 0; !store->error && i < state->held_locks->len; i++)
        if (!store_file_lock(state->descriptor, g_array_index(state->held_locks, uint32_t, i)))
            fail(&store->error, "%s: store already in use by another instrd", store->path);
}

static bool connect_and_migrate(struct store *store, enum store_mode mode, GError **error)
{
    if (!check_file(store->real_path ? store->real_path : store->path, mode, error))
        return false;
    if (!store->real_path && !(store->real_path = realpath(store->path, NULL)))
        return fail(error, "%s: %s", store->path, g_strerror(errno));
    if (!store_file_await_own_wal(store->real_path))
        return fail(error,
                    "%s: the -wal file beside it is that of an earlier store at this path, which a "
                    "stopped instrd still has open",
                    store->path);
    store->state->mode = mode;
    if (mode != STORE_READ)
        open_descriptor(store);
    if (!store->error)
        connect_to_file(store);
    int64_t version = read_version(store);
    check_tables(store);
    if (!store->error && !version && mode != STORE_CREATE)
        fail(&store->error, "%s: not an instr store: it is empty", store->path);
    bool must_migrate = version < STORE_VERSION && mode != STORE_READ;
    if (!store_check(store, error) || (must_migrate && !migrate_store(store, !version, error)))
        return false;
    if (mode == STORE_READ)
        return true;
    switch_to_wal(store); /* in case an update in place was killed */
    /* FAST zeroes deleted rows in the pages that stay in use. ON would also write every freed page
     * to the WAL, which a full disk has no room for; reclaim_space removes those. */
    store_execute(store, "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;"
                         "PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 4194304");
    return store_check(store, error);
}

bool store_connect(struct store *store, enum store_mode mode, GError **error)
{
    if (connect_and_migrate(store, mode, error))
        return true;
    store->state->mode = STORE_READ; /* so that store_disconnect writes nothing */
    store_disconnect(store);
    return false;
}

struct store *store_open(const char *path, enum store_mode mode, GError **error)
{
    g_autoptr(Store) store = store_new(path);
    return store_connect(store, mode, error) ? g_steal_pointer(&store) : NULL;
}

void store_disconnect(struct store *store)
{
    struct store_state *state = store->state;
    g_hash_table_remove_all(state->statements);
    g_ptr_array_set_size(state->all_statements, 0);
    if (store->db && state->mode == STORE_UPDATE_IN_PLACE)
        sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    g_ptr_array_set_size(state->connections, 0);
    store->db = NULL;
    if (state->descriptor >= 0)
        close(g_steal_fd(&state->descriptor));
    g_clear_error(&store->error);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store_disconnect(store);
    g_hash_table_unref(store->state->statements);
    g_ptr_array_unref(store->state->all_statements);
    g_ptr_array_unref(store->state->connections);
    g_array_unref(store->state->held_locks);
    g_free(store->path);
    free(store->real_path);
    g_free(store->state);
    g_free(store);
}

int store_get_descriptor(const struct store *store)
{
    return store->state->descriptor;
}

bool store_hold_lock(struct store *store, uint32_t number)
{
    g_array_append_val(store->state->held_locks, number);
    return store_file_lock(store->state->descriptor, number);
}

bool store_collector_is_alive(struct store *store, uint32_t number)
{
    for (size_t i = 0; number && i < store->state->held_locks->len; i++)
        if (number == g_array_index(store->state->held_locks, uint32_t, i))
            return true;
    return store_file_is_locked(store->real_path, store->state->descriptor, number);
}

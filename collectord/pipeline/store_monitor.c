#include "collectord/pipeline/store_monitor.h"

#include "collectord/base/file_identity.h"
#include "collectord/base/log.h"
#include "schema/store/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { WAL_SLACK_BYTES = 512 << 10, FILE_SLACK_BYTES = 128 << 10, HASHED_BYTES = 64 << 10 };

/* Fields of the WAL's index (https://sqlite.org/walformat.html). Only a checkpoint changes the
 * database file. It sets `attempted_frames` first, and `copied_frames` last. */
struct checkpoint_state {
    uint32_t salts[2], copied_frames, attempted_frames;
};

struct store_monitor {
    struct store *store;
    char *wal_path, *index_path;
    int file, index; /* O_PATH, which keeps their inode numbers from being reused; or -1 */
    int wal;
    bool has_fingerprint;
    uint64_t fingerprint; /* of the file, when the index had `checkpoint` */
    struct checkpoint_state checkpoint;
};

/* Through SQLite's mapping, because closing a descriptor of the index would release its locks.
 * Returns false while a checkpoint is incomplete. */
static bool read_checkpoint_state(sqlite3 *db, struct checkpoint_state *state)
{
    enum { REGION_BYTES = 32768, SALT_WORD = 8, COPIED_WORD = 24, ATTEMPTED_WORD = 32 };
    sqlite3_file *file;
    volatile void *region = NULL;
    if (sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file) ||
        file->pMethods->xShmMap(file, 0, REGION_BYTES, false, &region) || !region)
        return false;
    const volatile uint32_t *words = region;
    *state = (struct checkpoint_state){
        {words[SALT_WORD], words[SALT_WORD + 1]}, words[COPIED_WORD], words[ATTEMPTED_WORD]};
    return state->copied_frames == state->attempted_frames;
}

/* `cp` onto the store keeps its inode. That shows as a change of the file with no checkpoint. */
static bool is_overwritten(struct store_monitor *monitor)
{
    int descriptor = store_get_descriptor(monitor->store);
    struct checkpoint_state before, after;
    struct stat status;
    uint8_t head[HASHED_BYTES];
    ssize_t size;
    if (!read_checkpoint_state(monitor->store->db, &before) || fstat(descriptor, &status) ||
        (size = pread(descriptor, head, sizeof head, 0)) < 0 ||
        !read_checkpoint_state(monitor->store->db, &after) ||
        memcmp(&before, &after, sizeof after) != 0)
        return false;
    uint64_t fingerprint = XXH3_64bits_withSeed(head, size, status.st_size);
    if (monitor->has_fingerprint && !memcmp(&after, &monitor->checkpoint, sizeof after))
        return fingerprint != monitor->fingerprint;
    monitor->has_fingerprint = true;
    monitor->fingerprint = fingerprint;
    monitor->checkpoint = after;
    return false;
}

static void open_files(struct store_monitor *monitor)
{
    struct store *store = monitor->store;
    clear_descriptor(&monitor->file);
    monitor->file = open(store->real_path, O_PATH | O_CLOEXEC);
    if (!is_file_at_path(store_get_descriptor(store), store->real_path))
        clear_descriptor(&monitor->file); /* it was replaced while the store was connecting */
    monitor->index = open(monitor->index_path, O_PATH | O_CLOEXEC);
    monitor->wal = store_file_claim_wal(store->real_path, store_get_descriptor(store));
    monitor->has_fingerprint = false;
    is_overwritten(monitor); /* takes the first fingerprint */
    store_monitor_allocate_slack(monitor);
}

struct store_monitor *store_monitor_new(struct store *store)
{
    struct store_monitor *monitor = g_new(struct store_monitor, 1);
    *monitor = (struct store_monitor){.store = store,
                                      .wal_path = g_strconcat(store->real_path, "-wal", NULL),
                                      .index_path = g_strconcat(store->real_path, "-shm", NULL),
                                      .file = -1};
    open_files(monitor);
    return monitor;
}

void store_monitor_free(struct store_monitor *monitor)
{
    clear_descriptor(&monitor->file);
    clear_descriptor(&monitor->index);
    clear_descriptor(&monitor->wal);
    g_free(monitor->wal_path);
    g_free(monitor->index_path);
    g_free(monitor);
}

/* Otherwise SQLite would checkpoint, and delete whichever WAL is at the path. */
static void disconnect_without_checkpoint(struct store *store)
{
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    store_disconnect(store);
}

/* `is_intact`: the file still has the store's pages, wherever it is now. */
static void abandon_files(struct store_monitor *monitor, bool is_intact)
{
    struct stat status;
    bool is_worth_completing =
        is_intact && !fstat(store_get_descriptor(monitor->store), &status) && status.st_nlink;
    if (is_worth_completing)
        store_run(monitor->store, "PRAGMA wal_checkpoint(FULL)", "");
    else
        clear_descriptor(&monitor->file);
    /* The WAL goes last, because store_open waits for that. */
    if (is_file_at_path(monitor->index, monitor->index_path))
        unlink(monitor->index_path);
    if (is_file_at_path(monitor->wal, monitor->wal_path))
        unlink(monitor->wal_path);
    /* A reader that is still open would checkpoint the WAL into the new content when it closes. */
    if (!is_intact && ftruncate(monitor->wal, 0))
        log_write_line(LOG_WARNING, "%s: %s", monitor->wal_path, g_strerror(errno));
    disconnect_without_checkpoint(monitor->store);
    clear_descriptor(&monitor->index);
    clear_descriptor(&monitor->wal);
}

const char *store_monitor_check(struct store_monitor *monitor)
{
    const char *path = monitor->store->real_path, *change = NULL;
    bool is_intact = !is_overwritten(monitor);
    if (!is_intact)
        change = "was overwritten";
    else if (has_file_left_path(store_get_descriptor(monitor->store), path))
        change = access(path, F_OK) ? "was deleted or moved" : "was replaced";
    else if (has_file_left_path(monitor->wal, monitor->wal_path) ||
             has_file_left_path(monitor->index, monitor->index_path))
        change = "had its -wal or -shm file deleted";
    if (change)
        abandon_files(monitor, is_intact);
    return change;
}

static bool create_store(struct store *store, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(store->real_path);
    if (g_mkdir_with_parents(directory, 0700) || mknod(store->real_path, S_IFREG | 0600, 0))
        return fail(error, "%s: %s", store->path,
                    errno == EEXIST ? "another file has taken the place of the store, and is left "
                                      "untouched; remove it, or restart instrd to use it"
                                    : g_strerror(errno));
    int created = open(store->real_path, O_PATH | O_CLOEXEC);
    bool is_connected = store_connect(store, STORE_CREATE, error);
    if (!is_connected && is_file_at_path(created, store->real_path))
        unlink(store->real_path);
    clear_descriptor(&created);
    return is_connected;
}

bool store_monitor_reconnect(struct store_monitor *monitor, bool *is_new, GError **error)
{
    struct store *store = monitor->store;
    *is_new = !is_file_at_path(monitor->file, store->real_path);
    if (*is_new ? !create_store(store, error) : !store_connect(store, STORE_UPDATE, error))
        return false;
    /* SQLite shares one index among a process's connections to a file, even a deleted index. */
    if (access(monitor->index_path, F_OK)) {
        disconnect_without_checkpoint(store);
        return fail(error, "%s: the deleted -shm file is still in use", store->path);
    }
    open_files(monitor);
    return true;
}

/* The block counts are compared first, because an allocation writes the inode even if it adds
 * nothing. */
void store_monitor_allocate_slack(struct store_monitor *monitor)
{
    int descriptor = store_get_descriptor(monitor->store);
    struct stat status;
    if (!fstat(monitor->wal, &status) && status.st_blocks * S_BLKSIZE < WAL_SLACK_BYTES)
        volume_preallocate(monitor->wal, WAL_SLACK_BYTES);
    if (!fstat(descriptor, &status) &&
        status.st_blocks * S_BLKSIZE < status.st_size + FILE_SLACK_BYTES)
        volume_preallocate(descriptor, status.st_size + FILE_SLACK_BYTES);
}

#include "collectord/session/services.h"

#include "collectord/base/log.h"
#include "collectord/session/mapping.h"
#include "collectord/session/notice_file.h"
#include "common/units.h"

#define HEARTBEAT_INTERVAL_NS (100 * NS_PER_MS)
/* A rejected runtime connects again four times a second. */
#define LOG_INTERVAL_NS (60 * NS_PER_SECOND)

struct store *collector_get_reader(struct collector *collector)
{
    if (!pipeline_has_store(collector->pipeline))
        return NULL;
    if (collector->reader)
        store_check(collector->reader, NULL);
    /* It may outlast the writer's connection to a file that has been overwritten. */
    else if ((collector->reader = store_open(collector->store->real_path, STORE_READ, NULL)))
        sqlite3_db_config(collector->reader->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    return collector->reader;
}

void collector_send_heartbeat(struct collector *collector)
{
    uint64_t now_ns = get_monotonic_ns();
    if (now_ns - collector->last_heartbeat_ns < HEARTBEAT_INTERVAL_NS)
        return;
    collector->last_heartbeat_ns = now_ns;
    notice_file_send_heartbeat(collector->notice_file);
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, collector->processes);
    for (struct process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
        struct mapping_header *header = mappings_get_header(process->mappings);
        if (process->connection && header)
            header->heartbeat = now_ns;
    }
}

void collector_log_client_error(struct collector *collector, int pid, const char *cause)
{
    collector->dropped_clients++;
    /* Causes that differ only in their numbers are of one kind. */
    uint32_t hash = 0;
    for (const char *character = cause; *character; character++)
        hash = g_ascii_isdigit(*character) ? hash : 33 * hash + *character;
    void *key = GSIZE_TO_POINTER((uint64_t)hash << 32 | (uint32_t)pid);
    if (g_hash_table_contains(collector->log_rate_limits, key))
        return;
    g_hash_table_insert(collector->log_rate_limits, key, GSIZE_TO_POINTER(get_monotonic_ns()));
    log_write_line(LOG_WARNING, "dropped the client with pid %d: %s", pid, cause);
}

static gboolean is_rate_limit_expired(void *, void *logged_ns, void *)
{
    return get_monotonic_ns() - GPOINTER_TO_SIZE(logged_ns) > LOG_INTERVAL_NS;
}

void collector_expire_log_rate_limits(struct collector *collector)
{
    g_hash_table_foreach_remove(collector->log_rate_limits, is_rate_limit_expired, NULL);
}

#include "cli/sql/run_index.h"

/* The selected processes and threads of one run. */
struct run_entry {
    struct run *run;
    GPtrArray *processes, *threads;
};

struct run_index {
    const struct selection *selection;
    uint64_t event_count;
    struct run_entry *entries;          /* parallel to selection->runs */
    GHashTable *by_id[ROLE_THREAD + 1]; /* by role: (void *)id -> struct run_entry */
};

/* Maps `id` to the entry of `run`, and returns that entry. */
static struct run_entry *add_id(struct run_index *index, enum column_role role, int64_t id,
                                const struct run *run)
{
    struct run_entry *entry = g_hash_table_lookup(index->by_id[ROLE_RUN], (void *)run->id);
    g_hash_table_insert(index->by_id[role], (void *)id, entry);
    return entry;
}

struct run_index *run_index_new(const struct selection *selection)
{
    struct run_index *index = g_new(struct run_index, 1);
    *index = (struct run_index){.selection = selection,
                                .entries = g_new(struct run_entry, selection->runs->len)};
    for (int role = ROLE_RUN; role <= ROLE_THREAD; role++)
        index->by_id[role] = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->runs->len; i++) {
        struct run *run = selection->runs->pdata[i];
        index->entries[i] = (struct run_entry){run, g_ptr_array_new(), g_ptr_array_new()};
        g_hash_table_insert(index->by_id[ROLE_RUN], (void *)run->id, &index->entries[i]);
    }
    for (size_t i = 0; i < selection->processes->len; i++) {
        struct process *process = selection->processes->pdata[i];
        g_ptr_array_add(add_id(index, ROLE_PROCESS, process->id, process->run)->processes, process);
    }
    for (size_t i = 0; i < selection->threads->len; i++) {
        struct thread *thread = selection->threads->pdata[i];
        const struct run *run = thread->process->run;
        g_ptr_array_add(add_id(index, ROLE_THREAD, thread->id, run)->threads, thread);
        index->event_count += thread->events;
    }
    return index;
}

void run_index_free(struct run_index *index)
{
    for (size_t i = 0; i < index->selection->runs->len; i++) {
        g_ptr_array_unref(index->entries[i].processes);
        g_ptr_array_unref(index->entries[i].threads);
    }
    for (int role = ROLE_RUN; role <= ROLE_THREAD; role++)
        g_hash_table_unref(index->by_id[role]);
    g_free(index->entries);
    g_free(index);
}

uint64_t run_index_count_events(const struct run_index *index)
{
    return index->event_count;
}

static int compare_entries(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

static void add_members(struct selection *selection, GPtrArray *list, const GPtrArray *members)
{
    for (size_t i = 0; i < members->len; i++) {
        g_ptr_array_add(list, members->pdata[i]);
        g_hash_table_add(selection->members, members->pdata[i]);
    }
}

struct selection *run_index_select(const struct run_index *index, enum column_role role,
                                   GHashTable *ids)
{
    g_autoptr(GTree) entries = g_tree_new(compare_entries);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ids);
    for (void *id, *entry; g_hash_table_iter_next(&iterator, &id, NULL);)
        if ((entry = g_hash_table_lookup(index->by_id[role], id)))
            g_tree_insert(entries, entry, NULL);
    struct selection *part = g_memdup2(index->selection, sizeof *part);
    part->runs = g_ptr_array_new();
    part->processes = g_ptr_array_new();
    part->threads = g_ptr_array_new();
    part->members = g_hash_table_new(NULL, NULL);
    for (GTreeNode *node = g_tree_node_first(entries); node; node = g_tree_node_next(node)) {
        const struct run_entry *entry = g_tree_node_key(node);
        g_ptr_array_add(part->runs, entry->run);
        add_members(part, part->processes, entry->processes);
        add_members(part, part->threads, entry->threads);
    }
    return part;
}

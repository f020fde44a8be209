#include "collectord/session/runs.h"

#include "collectord/session/process.h"
#include "collectord/session/unwritten_processes.h"
#include "common/units.h"

#include <errno.h>
#include <signal.h>

/* A child may connect a little after its parent has gone. */
#define ANCESTOR_LIFETIME_NS (5 * NS_PER_SECOND)

struct ancestor {
    struct uuid run;
    pid_t pid;
    uint64_t seen_alive_ns;
};

char *format_command_line(const char *const *words)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=/.,:@%";
    GString *line = g_string_new(NULL);
    for (; words && *words; words++) {
        g_autofree char *word = g_utf8_make_valid(*words, -1);
        g_autofree char *quoted = *word && !word[strspn(word, plain)] ? NULL : g_shell_quote(word);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted ? quoted : word);
    }
    return g_string_free(line, FALSE);
}

static bool find_run_by_ancestor(struct process *process, const Instr__Hello *hello)
{
    for (size_t i = 0; i < hello->n_ancestor_ids; i++) {
        const struct ancestor *known =
            g_hash_table_lookup(process->collector->ancestors, (void *)hello->ancestor_ids[i]);
        if (known) {
            process->entry.run = known->run;
            return true;
        }
    }
    return false;
}

static bool find_run_by_fork_root(struct process *process)
{
    const struct uuid *run =
        unwritten_processes_find_run(process->collector, &process->entry.family);
    if (run) {
        process->entry.run = *run;
        return true;
    }
    struct store *store = collector_get_reader(process->collector);
    if (!store)
        return false;
    sqlite3_stmt *row = store_query(store,
                                    "SELECT r.uuid FROM processes JOIN runs r ON r.id = run"
                                    " WHERE family = ? AND length(r.uuid) = 16 LIMIT 1",
                                    "u", &process->entry.family);
    bool is_found = store_next_row(store, row);
    if (is_found)
        memcpy(&process->entry.run, sqlite3_column_blob(row, 0), sizeof process->entry.run);
    sqlite3_reset(row);
    return is_found;
}

void runs_submit(struct process *process, const Instr__Hello *hello, bool is_new)
{
    struct run_entry run = {
        .uuid = process->entry.run,
        .command = g_strdup(process->entry.command),
        .label = *hello->label ? g_utf8_make_valid(hello->label, -1) : NULL,
        .host = g_strdup(g_get_host_name()),
        .started_ns = process->entry.started_ns,
        .exit_status = -1,
    };
    process_submit_job(process, (struct job){.kind = JOB_RUN, .run = run, .is_first = is_new});
}

void runs_assign(struct process *process, const Instr__Hello *hello, const struct process *parent)
{
    const struct uuid *known =
        parent ? &parent->entry.run : process->collector->settings.private_run;
    if (known) {
        process->entry.run = *known;
        return;
    }
    bool is_new = !(hello->parent.len && find_run_by_fork_root(process)) &&
                  !find_run_by_ancestor(process, hello);
    if (is_new)
        process->entry.run = process->entry.family;
    /* Written even if it is known, for it may have been deleted since. */
    runs_submit(process, hello, is_new);
}

void runs_add_ancestor(const struct process *process, const Instr__Hello *hello)
{
    if (!hello->n_ancestor_ids || process->collector->settings.private_run)
        return;
    struct ancestor ancestor = {process->entry.run, (pid_t)process->entry.pid, get_monotonic_ns()};
    g_hash_table_insert(process->collector->ancestors, (void *)hello->ancestor_ids[0],
                        g_memdup2(&ancestor, sizeof ancestor));
}

static gboolean is_ancestor_expired(void *, void *data, void *)
{
    struct ancestor *ancestor = data;
    if (ancestor->pid > 0 && (!kill(ancestor->pid, 0) || errno != ESRCH))
        ancestor->seen_alive_ns = get_monotonic_ns();
    return get_monotonic_ns() - ancestor->seen_alive_ns > ANCESTOR_LIFETIME_NS;
}

void runs_expire_ancestors(struct collector *collector)
{
    g_hash_table_foreach_remove(collector->ancestors, is_ancestor_expired, NULL);
}

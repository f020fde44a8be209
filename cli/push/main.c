/* instr-push: instr-query with this one command. */
#include "cli/framework/main.h"
#include "cli/push/identity.h"
#include "cli/push/runs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

static const struct table_column columns[] = {
    {"table", "Table", CELL_TEXT, 0},
    {"rows", "Rows sent", CELL_COUNT, 0},
    {},
};

static struct {
    char *url, *database, *credentials, *ca_file;
    gboolean calls, allow_plain_http;
} flags;

// clang-format off
static const GOptionEntry entries[] = {
    {"clickhouse", 0, 0, G_OPTION_ARG_FILENAME, &flags.url, "The server's HTTP interface", "URL"},
    {"database", 0, 0, G_OPTION_ARG_FILENAME, &flags.database, "Where the tables are (default: " DEFAULT_DATABASE ", which is made if missing)", "NAME"},
    {"credentials", 0, 0, G_OPTION_ARG_FILENAME, &flags.credentials, "A file that holds USER:PASSWORD (default: $CLICKHOUSE_USER and $CLICKHOUSE_PASSWORD)", "FILE"},
    {"ca-file", 0, 0, G_OPTION_ARG_FILENAME, &flags.ca_file, "The certificates to trust for https, instead of the system's", "FILE"},
    {"allow-plain-http", 0, 0, G_OPTION_ARG_NONE, &flags.allow_plain_http, "Send a password unencrypted, over http://, to a host other than loopback", NULL},
    {"calls", 0, 0, G_OPTION_ARG_NONE, &flags.calls, "Also send single calls: those that --from, --to and the other filters select", NULL},
    {},
};
// clang-format on

/* Two pushes at once could each build on a checkpoint that the other replaces. The descriptors stay
 * open until exit: closing one would drop SQLite's locks on the file. */
static bool lock_stores(const struct trace *trace, GError **error)
{
    for (size_t i = 0; i < trace->stores->len; i++) {
        const char *path = ((const struct store *)trace->stores->pdata[i])->path;
        int file = open(path, O_RDONLY | O_CLOEXEC);
        if (file < 0 || flock(file, LOCK_EX | LOCK_NB))
            return fail(error, "%s: %s", path,
                        errno == EWOULDBLOCK ? "the store is being pushed already"
                                             : g_strerror(errno));
    }
    return true;
}

static bool check_flags(const struct options *options, GError **error)
{
    const char *filter =
        options_find_given(options, OPTION_SCOPE | OPTION_WINDOW | OPTIONS_ON_CALLS);
    if (!flags.url)
        return fail(error, "push needs --clickhouse URL");
    return flags.calls || !filter ||
           fail(error, "%s selects what --calls sends; summaries always cover whole runs", filter);
}

static bool send_runs(struct query *query, const struct credentials *credentials, GError **error)
{
    struct push push = {.query = query, .buffer = {.server = &push.server}};
    clickhouse_open(&push.server, flags.url, flags.database ? flags.database : DEFAULT_DATABASE,
                    credentials, (struct transport_options){flags.ca_file, flags.allow_plain_http});
    push.has_estimate_columns = ensure_tables(&push.server);
    push_runs(&push, flags.calls);
    if (!clickhouse_close(&push.server, error) || !trace_check(query->trace, error) ||
        !query_create_table(query, columns, NULL, error))
        return false;
    for (int table = 0; table < TABLE_CHECKPOINTS; table++)
        table_add(query->table, (struct cell[]){make_text_cell(server_table_names[table]),
                                                make_number_cell(push.buffer.rows[table])});
    return true;
}

static bool run_push(struct query *query, GError **error)
{
    struct credentials credentials;
    bool sent = credentials_read(&credentials, flags.credentials, error) &&
                check_flags(query->options, error) && lock_stores(query->trace, error) &&
                send_runs(query, &credentials, error);
    credentials_clear(&credentials);
    return sent;
}

static const struct command command = {
    PUSH_IDENTITY,
    .example = "push --clickhouse https://clickhouse.example.com:8443",
    .options = entries,
    .flags = EVERY_RUN | NO_GAP_NOTES,
    .ignores = OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .run = run_push,
};

int main(int, char **argv)
{
    static const struct command *const commands[] = {&command, NULL};
    return run_command_line(commands, argv);
}

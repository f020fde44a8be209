/* A command's descriptor, and the state of one execution of it. */
#ifndef INSTR_CLI_FRAMEWORK_QUERY_H
#define INSTR_CLI_FRAMEWORK_QUERY_H

#include "cli/framework/options.h"
#include "cli/output/table.h"
#include "schema/analysis/base/scope.h"
#include "schema/format/time_state.h"

struct query;

enum {
    EVERY_RUN = 1 << 0,      /* without --run it covers all runs, not the latest */
    NAMES_FUNCTION = 1 << 1, /* its arguments are patterns, as for --function */
    NAMES_RUNS = 1 << 2,     /* its arguments are runs, as for --run */
    NO_GAP_NOTES = 1 << 3,   /* gaps do not affect its result */
    OWN_ORDER = 1 << 4,      /* it applies --sort and --limit itself */
    OWN_LIMIT = 1 << 5,      /* it applies --limit itself */
    NO_TABLE = 1 << 6,       /* it has only formats of its own */
    SORTS_ALL_ROWS = 1 << 7, /* its rows grow with the program, not the run, so all can be sorted */
    TAKES_STATE = 1 << 8,    /* --state has an effect on it */
    NO_RECORDED_VALUES =
        1 << 12, /* it describes only code: -o does not take the stores' permissions */
    SHOWS_COMMAND_LINES = 1 << 13, /* a local listing; all other commands see only program names */
    READS_SUMMARIES = 1 << 14,     /* it also covers events that are counted but not stored */
};

struct command {
    const char *name;
    const char *arguments; /* for the usage line, or null */
    size_t min_arguments, max_arguments;
    const char *summary, *example;
    const GOptionEntry *options; /* the command's own options, or null */
    const char *const *formats;  /* its formats other than table, json and csv, or null */
    const char *default_format;  /* null for "table" */
    uint64_t default_limit;
    unsigned flags;
    unsigned ignores; /* OPTION_ bits */
    /* For the note on an empty result. `event_kind` is what the command reads: EVENT_FUNCTION by
     * default, EVENT_NONE for no particular kind. `built_with` completes "the program was built
     * without ...". */
    enum event_kind event_kind;
    const char *built_with;
    bool (*run)(struct query *query, GError **error);
    const char *program; /* instead of `run`: a program under the install prefix to exec */
};

struct query {
    const struct command *const *commands; /* all that the program has; ends with null */
    const struct command *command;
    const struct options *options;
    char *const *arguments; /* after the command's name; ends with null */
    const char *format;
    uint64_t limit;        /* the option, or the command's default; 0 for none */
    enum time_state state; /* of --state; STATE_WALL if `options->state` is null */

    struct trace *trace;
    struct selection *selection; /* by all the shared options but --depth and --min-duration */
    struct catalog *catalog;
    uint64_t origin_ns; /* the start of the first selected run, which times are shown from */

    struct output *output;
    struct table *table; /* see query_create_table */
    bool json_lines;     /* `json_lines` and the row callback are passed to table_new */
    struct row_sink diversion;
    bool omits_csv_heading;
    enum time_state sort_state; /* the sort keys "self" and "total" mean the times in this state */
    bool empty;                 /* set by a command that writes no table if its result is empty */
    bool explained;             /* a note already says why the result is empty */
    size_t printed_notes;
    char *failure_message; /* if set, the result is written and the query then fails with it */
};

/* Creates the result table, which the query owns and finishes. `sort` lists the default sort keys,
 * which also break ties after --sort; null keeps insertion order. */
struct table *query_create_table(struct query *query, const struct table_column *columns,
                                 const char *sort, GError **error);
/* Returns the keys of --sort followed by `sort`, separated by commas. The caller frees it. */
char *query_get_sort_keys(const struct query *query, const char *sort);
/* The query's selection and catalog, with --depth and --min-duration. */
struct scope query_get_scope(const struct query *query);

bool query_has_format(const struct query *query, const char *format);
/* Fails if --state names a state other than wall, and `lacks_states`: some of the selected time has
 * no thread states. */
bool query_check_states(const struct query *query, bool lacks_states, GError **error);
/* The position of `text` in `choices`, which ends with null; 0 if `text` is null; or -1 and an
 * error that names the option. */
int parse_choice(const char *option, const char *text, const char *const *choices, GError **error);

/* Runs `query->command` and finishes its table. To embed one result in another, call it on a copy
 * of the query with another command, format, limit and output. */
bool query_execute(struct query *query, GError **error);

/* The columns that say which function a row is about. */
// clang-format off
#define FUNCTION_COLUMNS                                                                           \
    {"function", "Function", CELL_NAME, 0}, {"file", "Source", CELL_PATH, OPTIONAL},               \
    {"line", NULL, CELL_ID, 0}
#define THREAD_COLUMNS                                                                             \
    {"pid", "Pid", CELL_ID, IF_VARIED | OPTIONAL}, {"thread", "Thread", CELL_ID, IF_VARIED},       \
    {"tid", NULL, CELL_ID, 0}
// clang-format on
#define FUNCTION_CELLS(query, function, indent)                                                    \
    make_indented_cell(query_get_marked_name(query, function), indent),                            \
        make_location_cell((function)->file, (function)->line),                                    \
        make_nonzero_cell((function)->line)
/* `thread` may be null. */
#define THREAD_CELLS(thread)                                                                       \
    make_nonzero_cell((thread) ? (thread)->process->pid : 0),                                      \
        make_nonzero_cell((thread) ? (thread)->id : 0),                                            \
        make_nonzero_cell((thread) ? (thread)->tid : 0)

/* Returns the name of `function` for a row. In the table format, which may omit the file column,
 * the file is appended if another function has the same name. */
const char *query_get_function_name(const struct query *query, struct function *function);

/* As query_get_function_name, but in the table format " [library]" follows a library function. */
const char *query_get_marked_name(const struct query *query, struct function *function);

/* Returns the member of `query->commands` called `name`, or null and an error that suggests the
 * most similar name. */
const struct command *query_find_command(const struct query *query, const char *name,
                                         GError **error);

#endif

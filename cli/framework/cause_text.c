#include "cli/framework/cause_text.h"

#include "cli/output/quoting.h"
#include "cli/output/shorten.h"

#include <inttypes.h>

enum { MAX_NAME_WIDTH = 60 };

static const struct {
    const char *name;
    const char *prefix, *suffix; /* around the time, in a cause */
    const char *label;           /* in place of those */
    const char *part;            /* after the time, in the parts of a call */
} cause_texts[CAUSE_KIND_COUNT] = {
    [CAUSE_CPU] = {"cpu", "", " of CPU", "CPU time", "of CPU"},
    [CAUSE_BLOCKED] = {"blocked", "blocked ", "", "blocked", "blocked"},
    [CAUSE_RUNNABLE] = {"runnable", "preempted for ", ", waiting for a core",
                        "preempted, waiting for a core", "waiting for a core"},
    [CAUSE_TRACER] = {"tracer", "waited ", " for the tracer", "waiting for the tracer",
                      "in the tracer"},
    [CAUSE_SUSPENDED] = {"suspended", "suspended for ", " with its fiber",
                         "suspended with its fiber", "suspended"},
    [CAUSE_WALL] = {"wall", "", "", "time", "in unknown thread states"},
    [CAUSE_UNKNOWN] = {"unknown", "", " in chunks that are missing",
                       "time in chunks that are missing", "in missing chunks"},
};

const char *get_cause_kind_name(enum cause_kind kind)
{
    return cause_texts[kind].name;
}

const char *get_cause_function_name(const struct query *query, uint64_t key)
{
    return key ? query_get_function_name(query, catalog_get_function(query->catalog, key)) : NULL;
}

static void append_name(GString *text, const struct query *query, const char *preposition,
                        const char *full_name)
{
    if (!full_name)
        return;
    g_autoptr(GString) name = g_string_new(NULL);
    if (query_has_format(query, "table")) {
        append_printable(name, full_name);
        shorten_name(name, MAX_NAME_WIDTH);
    } else {
        g_string_append(name, full_name);
    }
    g_string_append_printf(text, " %s %s", preposition, name->str);
}

/* Appends text such as ", for lock cache+8 held by save_cache on thread 1". */
static void append_wait(GString *text, const struct query *query, const struct call_cause *cause,
                        bool has_amounts)
{
    const struct wait_cause *wait = &cause->wait;
    bool is_condition = wait->kind == AWAITED_CONDITION;
    g_string_append_c(text, ',');
    if (has_amounts && cause->wait_ns < cause->ns - cause->ns / 10) {
        g_autofree char *time = format_number(CELL_DURATION, cause->wait_ns);
        g_string_append_printf(text, " %s of it", time);
    }
    if (wait->lock)
        append_name(text, query, is_condition ? "for condition" : "for lock", wait->lock);
    else if (wait->site)
        append_name(text, query, is_condition ? "for conditions" : "for locks", wait->site);
    else
        g_string_append(text, is_condition ? " for conditions" : " for locks");
    append_name(text, query, is_condition ? "signalled by" : "held by", wait->holder);
    if (has_amounts && wait->holder_thread)
        g_string_append_printf(text, " on thread %" PRId64, wait->holder_thread->id);
}

/* Appends the location, the lock and the page faults of `cause` to `text`, and returns its string.
 */
static char *finish_cause_text(GString *text, const struct query *query,
                               const struct call_cause *cause, bool has_amounts)
{
    append_name(text, query, "in", get_cause_function_name(query, cause->function));
    append_name(text, query, "under", get_cause_function_name(query, cause->caller));
    if (cause->wait.kind)
        append_wait(text, query, cause, has_amounts);
    if (cause->page_faults) {
        g_autofree char *count = format_number(CELL_COUNT, cause->page_faults);
        g_string_append(text, ", with ");
        if (has_amounts)
            g_string_append_printf(text, "%s ", count);
        g_string_append_printf(text, "%spage fault%s", cause->kind == CAUSE_BLOCKED ? "major " : "",
                               has_amounts && cause->page_faults == 1 ? "" : "s");
    }
    return g_string_free(text, FALSE);
}

char *format_cause(const struct query *query, const struct call_cause *cause)
{
    g_autofree char *time = format_estimate(CELL_DURATION, cause->ns, cause->is_estimate);
    GString *text = g_string_new(cause_texts[cause->kind].prefix);
    g_string_append_printf(text, "%s%s", time, cause_texts[cause->kind].suffix);
    return finish_cause_text(text, query, cause, true);
}

char *format_cause_label(const struct query *query, const struct call_cause *cause)
{
    return finish_cause_text(g_string_new(cause_texts[cause->kind].label), query, cause, false);
}

char *format_duration_parts(const struct call_causes *causes)
{
    GString *text = g_string_new(NULL);
    for (enum cause_kind kind = 0; kind < CAUSE_KIND_COUNT; kind++) {
        const struct call_cause *part = &causes->parts[kind];
        g_autofree char *time = format_estimate(CELL_DURATION, part->ns, part->is_estimate);
        if (part->ns)
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", time,
                                   cause_texts[kind].part);
    }
    return g_string_free(text, FALSE);
}

#include "schema/analysis/calls/spans.h"

enum { MAX_OPEN_SPANS = 250000 };

struct open_span {
    struct annotation begin; /* owns its name */
    struct open_span *outer; /* an earlier one of the same thread and name */
    GList link;
};

struct spans {
    struct scope scope;
    span_visitor *visit;
    void *data;
    GQueue open;        /* earliest first */
    GHashTable *latest; /* the innermost struct open_span for each thread and name */
    struct span_scan_result result;
};

static guint hash_span(const void *key)
{
    const struct annotation *begin = key;
    return g_str_hash(begin->name) + begin->thread->id;
}

static gboolean is_same_span(const void *left, const void *right)
{
    const struct annotation *a = left, *b = right;
    return a->thread == b->thread && g_str_equal(a->name, b->name);
}

/* Reports and frees `span`. `end_ns` is 0 if it has no end. Returns false to stop. */
static bool close_span(struct spans *spans, struct open_span *span, uint64_t end_ns)
{
    struct annotation begin = span->begin;
    g_autofree char *name = (char *)begin.name;
    g_queue_unlink(&spans->open, &span->link);
    g_free(span);
    uint64_t duration_ns = (end_ns ? end_ns : INT64_MAX) - begin.time_ns;
    if (!begin.selected || duration_ns < spans->scope.min_duration_ns ||
        !window_overlaps_interval(spans->scope.selection->window, begin.time_ns,
                                  begin.time_ns + duration_ns))
        return true;
    return spans->visit(&begin, end_ns, spans->data);
}

static void close_unfinished_spans(struct spans *spans)
{
    g_hash_table_remove_all(spans->latest);
    while (spans->open.head)
        close_span(spans, spans->open.head->data, 0);
}

static bool match_span_event(const struct annotation *event, void *data)
{
    struct spans *spans = data;
    spans->result.has_matching_events = true;
    if (spans->open.length == MAX_OPEN_SPANS) {
        trace_add_note(spans->scope.selection->trace,
                       "%d spans were open at once, and are shown as unfinished", MAX_OPEN_SPANS);
        close_unfinished_spans(spans);
    }
    struct open_span *latest = g_hash_table_lookup(spans->latest, event);
    if (event->kind == EVENT_SPAN_BEGIN) {
        struct open_span *span = g_new(struct open_span, 1);
        *span = (struct open_span){*event, latest, {.data = span}};
        span->begin.name = g_strdup(event->name);
        g_queue_push_tail_link(&spans->open, &span->link);
        g_hash_table_add(spans->latest, span);
        return true;
    }
    if (!latest) {
        spans->result.unmatched_end_count +=
            window_contains_time(spans->scope.selection->window, event->time_ns);
        return true;
    }
    g_hash_table_remove(spans->latest, latest);
    if (latest->outer)
        g_hash_table_add(spans->latest, latest->outer);
    return close_span(spans, latest, event->time_ns);
}

struct span_scan_result for_each_span(struct scope scope, const char *name_pattern,
                                      span_visitor *visit, void *data)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(hash_span, is_same_span);
    struct spans spans = {scope, visit, data, G_QUEUE_INIT, latest, {}};
    /* A span that overlaps the window may begin and end outside it. */
    struct annotation_filter filter = {
        WINDOW_ALL, EVENT_BIT(EVENT_SPAN_BEGIN) | EVENT_BIT(EVENT_SPAN_END), name_pattern};
    spans.result.has_events = for_each_annotation(scope, filter, match_span_event, &spans);
    close_unfinished_spans(&spans);
    return spans.result;
}

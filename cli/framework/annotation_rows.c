#include "cli/framework/annotation_rows.h"

#include "cli/framework/notes.h"

struct counting_visitor {
    annotation_visitor *visit;
    void *data;
    uint64_t count;
};

static bool count_and_visit(const struct annotation *annotation, void *data)
{
    struct counting_visitor *visitor = data;
    visitor->count++;
    return visitor->visit(annotation, visitor->data);
}

void add_no_annotations_note(struct query *query, enum event_kind kind, bool has_other_names)
{
    if (options_find_given(query->options, OPTION_SCOPE | OPTION_WINDOW) ||
        !query->selection->processes->len || is_run_unrecorded(query) ||
        is_recording_partial(query))
        return;
    query->explained = true;
    const char *name = event_kinds[kind].opportunity;
    if (has_other_names)
        trace_add_note(query->trace, "no recorded call of instr_%s matches '%s'", name,
                       query->arguments[0]);
    else
        trace_add_note(query->trace, "no call of instr_%s was recorded; instr.h declares it", name);
}

void query_for_each_annotation(struct query *query, struct window window, enum event_kind kind,
                               annotation_visitor *visit, void *data)
{
    struct annotation_filter filter = {window, EVENT_BIT(kind), query->arguments[0]};
    struct counting_visitor visitor = {visit, data, 0};
    bool has_kind = for_each_annotation(query_get_scope(query), filter, count_and_visit, &visitor);
    if (!visitor.count)
        add_no_annotations_note(query, kind, has_kind && filter.name_pattern);
}

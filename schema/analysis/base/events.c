#include "schema/analysis/base/events.h"

#include "schema/format/chunk_folding.h"

const struct site *get_event_site(struct catalog *catalog, struct timeline_cursor *timeline_cursor)
{
    if (!timeline_cursor->user)
        timeline_cursor->user = chunk_resolve_sites(catalog, timeline_cursor->chunk);
    return (const struct site *)timeline_cursor->user +
           (timeline_cursor->step.op - timeline_cursor->iterator.ops);
}

bool site_is_annotation(const struct site *site)
{
    return site_has_property(site, EVENT_IS_ANNOTATION);
}

uint64_t get_event_function(const struct timeline_cursor *timeline_cursor, const struct site *site)
{
    const struct step *step = &timeline_cursor->step;
    const uint64_t *keys = (const uint64_t *)timeline_cursor->chunk->functions->data;
    if (step->kind != OP_EVENT)
        return keys[step->function];
    if (!site_is_annotation(site))
        return chunk_get_event_function(timeline_cursor->chunk, step->op);
    return step->frame == timeline_cursor->iterator.root ? 0 : keys[step->frame->function];
}

const char *get_event_name(enum op_kind kind, const struct site *site)
{
    static const char *const names[] = {
        [OP_CALL] = "call", [OP_RETURN] = "return", [OP_THROW] = "throw"};
    if (kind != OP_EVENT)
        return names[kind];
    /* Keep the names of a call instruction's events distinct from "call", a function entry. */
    if (site->kind == EVENT_CALL)
        return site->layout->post ? "after_call" : "before_call";
    return site->layout->opportunity;
}

const char *get_outcome_name(enum op_kind pop)
{
    static const char *const names[] = {
        [OP_RETURN] = "returned",  [OP_THROW] = "threw",       [OP_UNWOUND] = "unwound",
        [OP_END] = "exited",       [OP_SUSPEND] = "suspended", [OP_TRUNCATED] = "cut",
        [OP_OPEN_AT_END] = "open",
    };
    return names[pop];
}

struct timeline_cursor *read_next_event(struct timeline *timeline,
                                        const struct selection *selection, struct catalog *catalog,
                                        uint32_t max_depth)
{
    for (struct timeline_cursor *timeline_cursor; (timeline_cursor = timeline_next(timeline));) {
        const struct step *step = &timeline_cursor->step;
        if (step->time_ns >= selection->window.to_ns)
            break;
        if (!op_is_event(step->kind) || step->time_ns < selection->window.from_ns ||
            (max_depth && chunk_iterator_get_depth(&timeline_cursor->iterator, step) > max_depth))
            continue;
        if (!selection->functions ||
            selection_has_function(
                selection,
                get_event_function(timeline_cursor, get_event_site(catalog, timeline_cursor))))
            return timeline_cursor;
    }
    return NULL;
}

void for_each_event(struct scope scope, const GArray *refs, event_visitor *visit, void *data)
{
    g_autoptr(Timeline) timeline = timeline_new(scope.selection, refs, true);
    struct timeline_cursor *timeline_cursor;
    while ((timeline_cursor =
                read_next_event(timeline, scope.selection, scope.catalog, scope.max_depth)) &&
           visit(timeline_cursor, get_event_site(scope.catalog, timeline_cursor), data))
        continue;
}

char *format_value(struct value value)
{
    if (!value.field)
        return NULL;
    GString *text = g_string_new(NULL);
    value_append(text, value);
    return g_string_free(text, FALSE);
}

char *format_field_value(const struct site *site, const uint64_t *words, enum event_field id)
{
    return format_value(site_get_field(site, words, id));
}

#include "schema/analysis/calls/call_ends.h"

size_t count_continued_calls(const struct chunk *chunk, const struct open_call *stack, size_t depth)
{
    size_t count = 0;
    for (; count < MIN(depth, chunk->stack->len); count++) {
        struct chunk_frame frame = g_array_index(chunk->stack, struct chunk_frame, count);
        if (frame.start_ns != stack[count].start_ns ||
            g_array_index(chunk->functions, uint64_t, frame.function) != stack[count].function)
            break;
    }
    return count;
}

char *format_return_value(const struct site *sites, const struct chunk_iterator *iterator,
                          const struct step *step, value_formatter *format)
{
    if (step->kind != OP_RETURN)
        return NULL;
    struct value value =
        site_get_field(&sites[step->op - iterator->ops], step->words, FIELD_RETURN_VALUE);
    if (!value.field)
        return NULL;
    GString *text = g_string_new(NULL);
    format(text, value);
    return g_string_free(text, FALSE);
}

/* Sets the ends of the calls that end after the first `skip` steps of `chunk`. Returns how many are
 * still open at the chunk's end; those get OP_OPEN_AT_END. */
static size_t find_ends_in_chunk(struct catalog *catalog, value_formatter *format,
                                 const struct chunk *chunk, uint64_t skip, struct open_call *stack,
                                 size_t depth)
{
    g_autofree struct site *sites = chunk_resolve_sites(catalog, chunk);
    size_t open_count = 0;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    uint64_t steps = 0;
    for (struct step step; depth && chunk_iterator_next(&iterator, &step);) {
        if (steps++ < skip || !op_is_pop(step.kind) ||
            chunk_iterator_get_depth(&iterator, &step) != depth)
            continue;
        struct open_call *call = &stack[--depth];
        if (call->end && call->end != OP_OPEN_AT_END)
            continue;
        call->end = step.kind;
        call->end_ns = step.time_ns;
        call->end_error_ns = step.error_ns;
        call->returned = format_return_value(sites, &iterator, &step, format);
        if (step.kind == OP_OPEN_AT_END)
            open_count = MAX(open_count, depth + 1);
    }
    chunk_iterator_end(&iterator);
    return open_count;
}

static struct chunk *load_unfiltered_chunk(struct scope scope, const GArray *refs, size_t position)
{
    struct selection any_function = *scope.selection;
    any_function.functions = NULL;
    return load_chunk(&any_function, &g_array_index(refs, struct chunk_ref, position));
}

/* Returns the index of the last chunk after `low` that starts with all calls of `stack` open, or
 * `low`. */
static size_t find_last_chunk_with_calls(struct scope scope, const GArray *refs, size_t low,
                                         const struct open_call *stack, size_t depth)
{
    /* Galloping search, because most calls end within a few chunks. */
    for (size_t high = refs->len, stride = 1; low + 1 < high; stride *= 2) {
        size_t middle = low + MIN(stride, (high - low) / 2);
        g_autoptr(Chunk) chunk = load_unfiltered_chunk(scope, refs, middle);
        if (chunk && count_continued_calls(chunk, stack, depth) == depth)
            low = middle;
        else
            high = middle;
    }
    return low;
}

void find_call_ends(struct scope scope, value_formatter *format, const GArray *refs,
                    size_t position, uint64_t steps, struct open_call *stack, size_t depth)
{
    size_t known_count = 0; /* outer calls whose ends an earlier search found */
    while (known_count < depth && stack[known_count].end)
        known_count++;
    while (depth > known_count) {
        g_autoptr(Chunk) chunk = load_unfiltered_chunk(scope, refs, position);
        depth = chunk ? find_ends_in_chunk(scope.catalog, format, chunk, steps, stack, depth) : 0;
        steps = 0;
        size_t next = position;
        while (depth > known_count &&
               (next = find_last_chunk_with_calls(scope, refs, position, stack, depth)) == position)
            depth--;
        position = next;
    }
}

#include "schema/format/global_events.h"

#include "schema/format/interval_summary.pb-c.h"

enum { WORD_MODULE, WORD_SITE, WORD_VALUE_COUNT, HEADER_WORD_COUNT };

void global_events_append(GArray *events, const struct chunk_op *op, const uint64_t *words)
{
    const uint64_t header[HEADER_WORD_COUNT] = {op->module, op->site, op->words};
    g_array_append_vals(events, header, HEADER_WORD_COUNT);
    g_array_append_vals(events, words, op->words);
}

GBytes *global_events_encode(const GArray *events)
{
    Instr__GlobalEvents message = INSTR__GLOBAL_EVENTS__INIT;
    message.n_words = events->len;
    message.words = (uint64_t *)events->data;
    GByteArray *out = g_byte_array_new();
    pack_message(out, &message.base);
    return g_byte_array_free_to_bytes(out);
}

static bool visit_words(const uint64_t *words, size_t count, global_event_visitor *visit,
                        void *context)
{
    while (count >= HEADER_WORD_COUNT &&
           words[WORD_VALUE_COUNT] <= MIN(count - HEADER_WORD_COUNT, UINT8_MAX)) {
        struct chunk_op op = {.module = words[WORD_MODULE],
                              .site = words[WORD_SITE],
                              .words = words[WORD_VALUE_COUNT]};
        visit(&op, words + HEADER_WORD_COUNT, context);
        words += HEADER_WORD_COUNT + op.words;
        count -= HEADER_WORD_COUNT + op.words;
    }
    return !count;
}

bool global_events_visit(GBytes *data, global_event_visitor *visit, void *context)
{
    size_t size;
    for (const uint8_t *next = g_bytes_get_data(data, &size); size;) {
        g_autoptr(Arena) arena = NULL;
        const Instr__GlobalEvents *message =
            unpack_message(&instr__global_events__descriptor, &next, &size, &arena, NULL);
        if (!message || !visit_words(message->words, message->n_words, visit, context))
            return false;
    }
    return true;
}

#include "schema/analysis/memory/heap_events.h"

#include "proto/heap.h"
#include "schema/analysis/memory/memory_site.h"

static size_t add_free(struct heap_event *out, uint64_t address, uint64_t earliest_ns)
{
    *out = (struct heap_event){HEAP_EVENT_FREE, .address = address, .earliest_ns = earliest_ns};
    return address != 0;
}

/* The members that an allocation and a mapping share. */
static struct heap_event decode_range(enum heap_event_kind kind, const struct heap_calls *calls,
                                      const struct site_event *event)
{
    const struct memory_site *memory_site = event->memory_site,
                             *call = calls->innermost.memory_site;
    uint64_t flags = operand_get_value(memory_site->requester, event->words);
    return (struct heap_event){
        kind, .is_hidden = flags & REQUESTER_FLAG_HOSTED && !call && !event->depth,
        .address = operand_get_value(memory_site->address, event->words),
        .size = operand_get_value(memory_site->size, event->words), .call = call};
}

static size_t decode_allocation(struct allocator_facts *facts, struct heap_calls *calls,
                                const struct site_event *event, struct heap_event *out)
{
    struct heap_event block = decode_range(HEAP_EVENT_ALLOCATE, calls, event);
    const struct memory_site *call = block.call;
    uint64_t flags = operand_get_value(event->memory_site->requester, event->words),
             requester = flags & REQUESTER_MASK;
    facts->is_wrapped |= !(flags & REQUESTER_FLAG_PARTIAL);
    calls->outermost.memory_site = NULL; /* decode_return must not add the block again */
    block.is_libc_owned =
        requester == REQUESTER_SYSTEM ||
        (requester == REQUESTER_LIBC && !(call && call->callee.transfers_ownership));
    if (flags & REQUESTER_FLAG_PARTIAL && !facts->records_arguments)
        block.is_hidden = facts->has_allocated = true;
    /* `new` of 0 bytes calls malloc(1). */
    if (call && call->callee.size != NO_PARAMETER && !calls->innermost.size && block.size == 1)
        block.size = 0;
    size_t count = add_free(out, operand_get_value(event->memory_site->other, event->words),
                            calls->previous_event_ns);
    out[count] = block;
    return count + 1;
}

static size_t decode_call(struct allocator_facts *facts, struct heap_calls *calls,
                          const struct site_event *event, struct heap_event *out)
{
    const struct memory_site *memory_site = event->memory_site;
    const uint64_t *words = event->words;
    facts->records_arguments |= memory_site->has_parameters;
    struct heap_call call = {memory_site,
                             operand_get_value(memory_site->size, words) *
                                 operand_get_value(memory_site->other, words),
                             operand_get_value(memory_site->address, words), event->depth};
    bool only_frees = memory_site->callee.frees && !memory_site->callee.transfers_ownership;
    calls->innermost = only_frees ? (struct heap_call){0} : call;
    if (facts->is_wrapped || (calls->outermost.memory_site && call.depth > calls->outermost.depth))
        return 0;
    calls->outermost = memory_site->callee.size == NO_PARAMETER ? (struct heap_call){0} : call;
    return only_frees || !call.size ? add_free(out, call.freed, event->time_ns) : 0;
}

static size_t decode_return(struct allocator_facts *facts, struct heap_calls *calls,
                            const struct site_event *event, struct heap_event *out)
{
    struct heap_call call = calls->outermost;
    calls->innermost.memory_site = NULL;
    facts->has_allocated |= event->memory_site->callee.size != NO_PARAMETER;
    if (!call.memory_site || event->depth > call.depth)
        return 0;
    calls->outermost.memory_site = NULL;
    uint64_t address = operand_get_value(event->memory_site->address, event->words);
    if (facts->is_wrapped || !address)
        return 0;
    size_t count = add_free(out, call.size ? call.freed : 0, calls->previous_event_ns);
    out[count] = (struct heap_event){HEAP_EVENT_ALLOCATE, .address = address, .size = call.size,
                                     .call = call.memory_site};
    return count + 1;
}

static size_t decode_event(struct allocator_facts *facts, struct heap_calls *calls,
                           const struct site_event *event, struct heap_event *out)
{
    const struct memory_site *memory_site = event->memory_site;
    switch (memory_site->kind) {
    case MEMORY_ALLOCATE:
        return decode_allocation(facts, calls, event, out);
    case MEMORY_FREE:
        return add_free(out, operand_get_value(memory_site->address, event->words), event->time_ns);
    case MEMORY_BEFORE_CALL:
        return decode_call(facts, calls, event, out);
    case MEMORY_AFTER_CALL:
        return decode_return(facts, calls, event, out);
    case MEMORY_TRANSFER:
        *out = decode_range(HEAP_EVENT_TRANSFER, calls, event);
        return 1;
    case MEMORY_MAP:
        *out = decode_range(operand_get_value(memory_site->other, event->words) ? HEAP_EVENT_REMAP
                                                                                : HEAP_EVENT_MAP,
                            calls, event);
        return 1;
    case MEMORY_UNMAP:
        *out = decode_range(HEAP_EVENT_UNMAP, calls, event);
        return 1;
    default:
        return 0;
    }
}

size_t decode_heap_events(struct allocator_facts *facts, struct heap_calls *calls,
                          const struct site_event *event, struct heap_event out[MAX_HEAP_EVENTS])
{
    size_t count = decode_event(facts, calls, event, out);
    calls->previous_event_ns = event->time_ns;
    return count;
}

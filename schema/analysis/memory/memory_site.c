#include "schema/analysis/memory/memory_site.h"

#include "schema/analysis/base/stacks.h"
#include "schema/format/chunk_folding.h"

/* By the `operation` of a memory_intrinsic. */
static const struct bulk_operation {
    const char *name;
    enum probe_kind kind;
    unsigned mode;
    bool packs_lanes; /* enabled lanes are adjacent in memory */
} bulk_operations[] = {
    {"memcpy", MEMORY_COPY, WRITES, false},
    {"memmove", MEMORY_COPY, WRITES, false},
    {"memset", MEMORY_RANGE, WRITES, false},
    {"masked load", MEMORY_MASKED, READS, false},
    {"masked store", MEMORY_MASKED, WRITES, false},
    {"gather", MEMORY_MASKED, READS, false},
    {"scatter", MEMORY_MASKED, WRITES, false},
    {"expanding load", MEMORY_MASKED, READS, true},
    {"compressing store", MEMORY_MASKED, WRITES, true},
};

/* The meaning of an event kind for memory, and the fields that hold its operands. */
struct memory_semantics {
    enum probe_kind kind;
    enum event_field address, size, other;
};

static struct memory_semantics get_memory_semantics(enum event_kind kind)
{
    switch (kind) {
    case EVENT_LOAD:
    case EVENT_STORE:
    case EVENT_ATOMICRMW:
    case EVENT_CMPXCHG:
        return (struct memory_semantics){MEMORY_RANGE, FIELD_POINTER, .size = FIELD_VALUE_SIZE};
    case EVENT_MEMORY_INTRINSIC:
        return (struct memory_semantics){MEMORY_MASKED, FIELD_POINTER, FIELD_VALUE_SIZE,
                                         FIELD_SOURCE};
    case EVENT_ALLOCATE:
        return (struct memory_semantics){MEMORY_ALLOCATE, FIELD_POINTER, FIELD_VALUE_SIZE,
                                         FIELD_REPLACED};
    case EVENT_FREE:
        return (struct memory_semantics){MEMORY_FREE, .address = FIELD_POINTER};
    case EVENT_TRANSFER:
        return (struct memory_semantics){MEMORY_TRANSFER, .address = FIELD_POINTER};
    case EVENT_MAP:
        return (struct memory_semantics){MEMORY_MAP, FIELD_POINTER, FIELD_VALUE_SIZE,
                                         FIELD_REPLACED};
    case EVENT_UNMAP:
        return (struct memory_semantics){MEMORY_UNMAP, FIELD_POINTER, .size = FIELD_VALUE_SIZE};
    case EVENT_CALL:
        return (struct memory_semantics){MEMORY_BEFORE_CALL, .address = FIELD_RETURN_VALUE};
    case EVENT_GLOBAL:
        return (struct memory_semantics){MEMORY_GLOBAL, FIELD_ADDRESS, .size = FIELD_DECLARED_SIZE};
    case EVENT_SPAN_BEGIN:
        return (struct memory_semantics){.kind = MEMORY_SPAN_BEGIN};
    case EVENT_SPAN_END:
        return (struct memory_semantics){.kind = MEMORY_SPAN_END};
    case EVENT_FUNCTION:
    case EVENT_MODULE:
    case EVENT_BASIC_BLOCK:
    case EVENT_BLOCK_CONTINUATION:
    case EVENT_ALLOCA:
    case EVENT_UNREACHABLE:
    case EVENT_CAST:
    case EVENT_NUMERIC:
    case EVENT_COMPARE:
    case EVENT_BRANCH:
    case EVENT_GEP:
    case EVENT_ASSUME:
    case EVENT_BASE_POINTER_INFO:
    case EVENT_MARK:
    case EVENT_COUNTER:
    case EVENT_LOCK_WAIT:
    case EVENT_LOCK_ACQUIRE:
    case EVENT_LOCK_RELEASE:
    case EVENT_LOCK_ABORT:
    case EVENT_CONDITION_WAKE:
    case EVENT_CONDITION_SIGNAL:
    case EVENT_NONE:
    case EVENT_CUSTOM:
        break;
    }
    return (struct memory_semantics){.kind = MEMORY_NONE};
}

static const struct memory_site no_memory_site;

static const uint64_t no_words[UINT8_MAX + 1];

/* `value` is a field that was read from `no_words`. */
static struct operand convert_to_operand(struct value value)
{
    if (!value.field || value.field->constant || !value.size)
        return (struct operand){.constant = value_get_integer(value)};
    return (struct operand){.word = 1 + ((const uint64_t *)value.bytes - no_words)};
}

static struct operand get_operand(const struct site *site, enum event_field id)
{
    return convert_to_operand(site_get_field(site, no_words, id));
}

static const struct bulk_operation *get_bulk_operation(const struct site *site)
{
    struct value operation = site_get_field(site, no_words, FIELD_OPERATION);
    return site->kind == EVENT_MEMORY_INTRINSIC && operation.field &&
                   value_get_integer(operation) < G_N_ELEMENTS(bulk_operations)
               ? &bulk_operations[value_get_integer(operation)]
               : NULL;
}

const char *get_memory_operation(const struct memory_site *memory_site)
{
    const struct bulk_operation *bulk = get_bulk_operation(&memory_site->site);
    return bulk ? bulk->name : memory_site->site.layout->opportunity;
}

/* Two configs together can put one site before an access and another after it. */
static bool has_post_site(const struct site *site)
{
    const Instr__SiteTable *table = site->module->table;
    for (size_t i = 0; !site->layout->post && i < table->n_layouts; i++) {
        const Instr__Layout *layout = table->layouts[i];
        const struct layout_info *info = &site->module->layouts[i];
        if (layout->post && info->kind == site->kind)
            for (size_t k = 0; k < layout->n_fields; k++)
                if (info->fields[k].id == FIELD_POINTER)
                    return true;
    }
    return false;
}

static void refine_access(struct memory_site *memory_site)
{
    const struct bulk_operation *bulk = get_bulk_operation(&memory_site->site);
    if (bulk) {
        memory_site->kind = bulk->kind;
        memory_site->mode = bulk->mode;
    }
    bool has_address = memory_site->address.word ||
                       site_get_field(&memory_site->site, no_words, FIELD_LANE_POINTERS).field;
    if (!memory_site->mode || !has_address || has_post_site(&memory_site->site))
        memory_site->kind = MEMORY_NONE;
    else if (memory_site->kind == MEMORY_RANGE && memory_site->address.word == 1 &&
             memory_site->size.constant - 1 < UINT8_MAX)
        memory_site->kind = MEMORY_PLAIN;
}

static struct operand get_parameter_operand(const struct site *site, int number)
{
    return convert_to_operand(site_get_pack_member(site, no_words, FIELD_PARAMETERS, number));
}

/* At a pre site, `address` is the block that the call frees, and `size` times `other` is the
 * requested size. At a post site, `address` is the result. */
static void refine_call(struct memory_site *memory_site)
{
    const struct site *site = &memory_site->site;
    struct value name = site_get_field(site, no_words, FIELD_CALLEE_NAME);
    struct callee callee = memory_site->callee =
        find_callee(name.field && name.field->constant ? name.bytes : "");
    if (site->layout->post) {
        memory_site->kind = MEMORY_AFTER_CALL;
        return;
    }
    memory_site->address = get_parameter_operand(site, callee.frees ? 0 : NO_PARAMETER);
    memory_site->size = get_parameter_operand(site, callee.size);
    memory_site->other = callee.factor == NO_PARAMETER ? (struct operand){.constant = 1}
                                                       : get_parameter_operand(site, callee.factor);
    memory_site->has_parameters = site_get_pack_member(site, no_words, FIELD_PARAMETERS, 0).field;
    if (!memory_site->has_parameters)
        memory_site->callee.size = NO_PARAMETER;
}

static bool is_site_selected(const struct selection *selection, const struct site *site,
                             uint64_t function)
{
    struct source_location location = site_get_source_location(site);
    do
        if (selection_has_function(selection, location.function))
            return true;
    while (site_move_to_caller(site, &location));
    return selection_has_function(selection, function);
}

struct memory_site decode_memory_site(const struct site *site)
{
    struct memory_semantics semantics = get_memory_semantics(site->kind);
    struct memory_site memory_site = {
        .kind = semantics.kind,
        .mode = (site_has_property(site, EVENT_READS) ? READS : 0) |
                (site_has_property(site, EVENT_WRITES) ? WRITES : 0),
        .size = get_operand(site, semantics.size),
        .address = get_operand(site, semantics.address),
        .other = get_operand(site, semantics.other),
        .requester = get_operand(site, FIELD_REQUESTER),
        .site = *site,
    };
    if (is_access_kind(memory_site.kind))
        refine_access(&memory_site);
    else if (memory_site.kind == MEMORY_BEFORE_CALL)
        refine_call(&memory_site);
    return memory_site;
}

static const struct memory_site *add_memory_site(struct memory_sites *memory_sites,
                                                 const struct site *site, uint64_t function)
{
    struct memory_site *memory_site = g_new(struct memory_site, 1);
    *memory_site = decode_memory_site(site);
    memory_site->selected = is_site_selected(memory_sites->selection, site, function);
    memory_site->index = memory_sites->all->len;
    memory_site->function = function;
    memory_site->location = site_get_user_location(memory_sites->catalog, site, function);
    g_ptr_array_add(memory_sites->all, memory_site);
    g_hash_table_add(memory_sites->known, memory_site);
    return memory_site;
}

static const struct memory_site *get_memory_site(struct memory_sites *memory_sites,
                                                 const struct site *site, uint64_t function)
{
    struct memory_site key; /* only the members that is_same_memory_site compares */
    key.site.entry = site->entry;
    key.function = function;
    const struct memory_site *known = g_hash_table_lookup(memory_sites->known, &key);
    return known ? known : add_memory_site(memory_sites, site, function);
}

static guint hash_memory_site(const void *key)
{
    const struct memory_site *memory_site = key;
    return (uintptr_t)memory_site->site.entry + memory_site->function;
}

static gboolean is_same_memory_site(const void *left, const void *right)
{
    const struct memory_site *a = left, *b = right;
    return a->site.entry == b->site.entry && a->function == b->function;
}

struct memory_sites *memory_sites_new(const struct selection *selection, struct catalog *catalog)
{
    struct memory_sites *memory_sites = g_new(struct memory_sites, 1);
    *memory_sites =
        (struct memory_sites){.selection = selection,
                              .catalog = catalog,
                              .known = g_hash_table_new(hash_memory_site, is_same_memory_site),
                              .all = g_ptr_array_new_with_free_func(g_free)};
    g_mutex_init(&memory_sites->lock);
    return memory_sites;
}

void memory_sites_free(struct memory_sites *memory_sites)
{
    if (!memory_sites)
        return;
    g_mutex_clear(&memory_sites->lock);
    g_hash_table_unref(memory_sites->known);
    g_ptr_array_unref(memory_sites->all);
    g_free(memory_sites);
}

struct packed_site *pack_chunk_sites(struct memory_sites *memory_sites, const struct chunk *chunk)
{
    struct packed_site *found = g_new(struct packed_site, chunk->ops->len + 1);
    g_autofree struct site *sites = chunk_resolve_sites(memory_sites->catalog, chunk);
    g_mutex_lock(&memory_sites->lock);
    for (size_t i = 0; i < chunk->ops->len; i++) {
        const struct chunk_op *op = &g_array_index(chunk->ops, struct chunk_op, i);
        const struct memory_site *memory_site =
            get_memory_semantics(sites[i].kind).kind == MEMORY_NONE
                ? &no_memory_site
                : get_memory_site(memory_sites, &sites[i], chunk_get_event_function(chunk, op));
        found[i] =
            (struct packed_site){memory_site,
                                 memory_site->index,
                                 memory_site->kind == MEMORY_PLAIN ? memory_site->size.constant : 0,
                                 memory_site->kind,
                                 memory_site->mode,
                                 memory_site->selected};
    }
    g_mutex_unlock(&memory_sites->lock);
    return found;
}

static size_t add_access(struct access *out, size_t count, struct access access)
{
    access.size = MIN(access.size, ~access.address);
    if (!access.size || count == MAX_ACCESSES)
        return count;
    struct access *last = count ? &out[count - 1] : NULL;
    if (last && last->mode == access.mode && last->address + last->size == access.address) {
        last->size += access.size;
        return count;
    }
    out[count] = access;
    return count + 1;
}

static size_t add_lanes(struct access whole, const uint64_t *words, struct access *out)
{
    const struct site *site = &whole.memory_site->site;
    struct value mask = site_get_field(site, words, FIELD_MASK);
    struct value pointers = site_get_field(site, words, FIELD_LANE_POINTERS);
    if (!mask.size)
        return pointers.field ? 0 : add_access(out, 0, whole);
    struct access lane = whole;
    lane.size = value_get_integer(site_get_field(site, words, FIELD_ELEMENT_SIZE));
    size_t count = 0;
    bool packs_lanes = get_bulk_operation(site)->packs_lanes;
    for (size_t i = 0; i < mask.size; i++) {
        bool is_lane_enabled = ((const uint8_t *)mask.bytes)[i] & 1;
        if ((i + 1) * sizeof lane.address <= pointers.size)
            lane.address = ((const uint64_t *)pointers.bytes)[i];
        if (is_lane_enabled)
            count = add_access(out, count, lane);
        if (is_lane_enabled || !packs_lanes)
            lane.address += lane.size;
    }
    return count;
}

size_t decode_complex_accesses(const struct memory_site *memory_site, const uint64_t *words,
                               uint64_t time_ns, struct access *out)
{
    struct access access = {operand_get_value(memory_site->address, words),
                            operand_get_value(memory_site->size, words),
                            memory_site,
                            memory_site->index,
                            memory_site->selected,
                            memory_site->mode,
                            time_ns};
    if (memory_site->kind == MEMORY_MASKED)
        return add_lanes(access, words, out);
    struct access source = access;
    source.address = operand_get_value(memory_site->other, words);
    source.mode = READS;
    size_t count = memory_site->kind == MEMORY_COPY && memory_site->other.word
                       ? add_access(out, 0, source)
                       : 0;
    return add_access(out, count, access);
}

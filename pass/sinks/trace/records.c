/* Converts an event to a site table entry, which holds its constant fields, and later to a stub
 * call that records the other fields. */
#include "pass/sinks/trace/records.h"

#include "pass/context/builder.h"
#include "pass/context/slots.h"
#include "pass/core/event.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/source_locations.h"
#include "pass/sinks/trace/trace.h"
#include "proto/abi.h"

static void field_free(void *data)
{
    Instr__Field *field = data;
    for (size_t i = 0; i < field->n_members; i++)
        g_free(field->members[i]);
    g_free(field->members);
    g_free(field->source_name);
    g_free(field->name);
    g_free(field);
}

static void add_field(struct record *record, const char *name, Instr__Field field)
{
    field.name = g_strdup(name);
    field.source_name = NULL;
    g_ptr_array_add(record->fields, g_memdup2(&field, sizeof field));
}

static Instr__Field make_field(Instr__Type type, uint32_t size)
{
    Instr__Field field = INSTR__FIELD__INIT;
    field.type = type;
    field.size = size;
    return field;
}

static void add_constant(struct record *record, const char *name, Instr__Field field, int64_t value)
{
    field.constant = true;
    add_field(record, name, field);
    g_array_append_val(record->constants, value);
}

static LLVMTypeRef get_lane_type(LLVMTypeRef type)
{
    return type_is_vector(type) ? LLVMGetElementType(type) : type;
}

Instr__Type get_trace_type(LLVMValueRef value)
{
    switch (LLVMGetTypeKind(get_lane_type(LLVMTypeOf(value)))) {
    case LLVMIntegerTypeKind:
        return LLVMGetIntTypeWidth(get_lane_type(LLVMTypeOf(value))) == 1
                   ? INSTR__TYPE__TYPE_UNSIGNED
                   : INSTR__TYPE__TYPE_SIGNED;
    case LLVMPointerTypeKind:
        return INSTR__TYPE__TYPE_POINTER;
    case LLVMBFloatTypeKind:
        return INSTR__TYPE__TYPE_BFLOAT;
    case LLVMHalfTypeKind:
    case LLVMFloatTypeKind:
    case LLVMDoubleTypeKind:
    case LLVMX86_FP80TypeKind:
    case LLVMFP128TypeKind:
        return INSTR__TYPE__TYPE_FLOAT;
    default:
        return INSTR__TYPE__TYPE_BYTES;
    }
}

/* Extends an integer, or each lane of an integer vector, to `field->size` bytes. Returns other
 * values unchanged. */
static LLVMValueRef extend_to_whole_bytes(struct pass *pass, LLVMValueRef value,
                                          const Instr__Field *field)
{
    if (field->type != INSTR__TYPE__TYPE_SIGNED && field->type != INSTR__TYPE__TYPE_UNSIGNED)
        return value;
    LLVMTypeRef lane = LLVMIntTypeInContext(pass->context, 8 * field->size);
    return LLVMBuildIntCast2(pass->builder, value,
                             field->lanes ? LLVMVectorType(lane, field->lanes) : lane,
                             field->type == INSTR__TYPE__TYPE_SIGNED, "");
}

static uint64_t count_words(uint64_t bytes)
{
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

Instr__Field *record_add_value(struct record *record, const char *name, LLVMValueRef value,
                               bool is_unsigned)
{
    unsigned field_index = record->fields->len;
    struct pass *pass = record->site->pass;
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMIsPoison(value))
        return NULL;
    uint64_t size = shim_get_store_size(pass->layout, get_lane_type(type));
    Instr__Field field = make_field(get_trace_type(value), size);
    if (field.type == INSTR__TYPE__TYPE_SIGNED &&
        (is_unsigned || is_likely_unsigned(record->site, value)))
        field.type = INSTR__TYPE__TYPE_UNSIGNED;
    field.lanes = type_is_vector(type) ? LLVMGetVectorSize(type) : 0;
    uint64_t words = count_words(size * MAX(field.lanes, 1));
    if (is_integer_constant(value) && words == 1) {
        add_constant(record, name, field,
                     field.type == INSTR__TYPE__TYPE_UNSIGNED ? LLVMConstIntGetZExtValue(value)
                                                              : shim_get_low_bits(value));
    } else if (!record->site->is_recorded) {
        pass_warn(pass, "'%s' of %s is left out where it is not constant, because of count_only",
                  name, record->site->opportunity->name);
    } else if (shim_is_scalable(type) || record->words + words > INSTR_MAX_WORDS) {
        pass_warn(pass,
                  "'%s' of %s is left out where it is scalable or takes a record past %zu bytes",
                  name, record->site->opportunity->name, INSTR_MAX_WORDS * sizeof(uint64_t));
    } else if (words) {
        add_field(record, name, field);
        g_ptr_array_add(record->values, extend_to_whole_bytes(pass, value, &field));
        record->words += words;
    }
    return field_index < record->fields->len ? record->fields->pdata[field_index] : NULL;
}

static void add_argument(struct record *record, const struct event *event, unsigned index)
{
    static const uint32_t sizes[] = {[ARG_I8] = 1, [ARG_I32] = 4, [ARG_I64] = 8};
    const struct argument *argument = &event->site.opportunity->arguments[index];
    const struct datum *datum = &event->data[index];
    if (record_add_source_values(record, argument->name, datum))
        return;
    if (argument->traits & HOOKS_ONLY || datum->kind == DATUM_NONE)
        return;
    if (datum->kind == DATUM_NUMBER) {
        add_constant(record, argument->name,
                     make_field(INSTR__TYPE__TYPE_SIGNED, sizes[argument->type]), datum->number);
    } else if (datum->kind == DATUM_TEXT) {
        add_constant(record, argument->name, make_field(INSTR__TYPE__TYPE_STRING, 0),
                     site_table_intern_string(record->site->pass->tracer->table, datum->text));
    } else if (datum->kind == DATUM_PACK) {
        for (unsigned i = 0; i < event->pack->len; i++) {
            g_autofree char *name = g_strdup_printf("%s.%u", argument->name, i);
            if (event->pack->pdata[i])
                record_add_value(record, name, event->pack->pdata[i], false);
        }
    } else {
        record_add_value(record, argument->name, datum_build_value(record->site, datum), false);
    }
}

static Instr__Role get_site_role(const struct site *site)
{
    if (site->opportunity->scope != SCOPE_FUNCTION || !site->pass->tracer->records_frame)
        return INSTR__ROLE__ROLE_PLAIN;
    if (site->position == PRE)
        return INSTR__ROLE__ROLE_ENTER;
    return LLVMIsAReturnInst(site->instruction) ? INSTR__ROLE__ROLE_EXIT : INSTR__ROLE__ROLE_UNWIND;
}

static uint32_t add_site(const struct record *record)
{
    const struct site *site = record->site;
    Instr__Layout layout = INSTR__LAYOUT__INIT;
    layout.opportunity = (char *)site->opportunity->name;
    layout.post = site->position == POST;
    layout.role = get_site_role(site);
    layout.timed = site->opportunity->timed && site->is_recorded;
    layout.counted = !site->is_recorded;
    layout.n_fields = record->fields->len;
    layout.fields = (Instr__Field **)record->fields->pdata;
    g_autoptr(GPtrArray) others = site_list_other_locations(site);
    return site_table_add_site(site->pass->tracer->table, site->function_state->function,
                               site_get_source(site), others, &layout, record->constants);
}

LLVMValueRef store_event_words(struct pass *pass, struct function_state *state,
                               const struct pending_event *event)
{
    if (!event->words)
        return LLVMConstNull(pass->ptr);
    LLVMValueRef slot = slot_acquire(pass, state, LLVMArrayType2(pass->i64, event->words));
    slots_release(state->slots);
    for (uint64_t i = 0, word = 0; i < event->values->len; i++) {
        LLVMValueRef value = event->values->pdata[i];
        if (is_word_sized(pass, LLVMTypeOf(value)))
            value = convert_to_word(pass, value);
        /* Zeroes the padding of an aggregate or a partial word, which would otherwise expose stack
         * contents. */
        uint64_t size = shim_get_store_size(pass->layout, LLVMTypeOf(value)),
                 words = count_words(size);
        if (size % sizeof(uint64_t) || get_trace_type(value) == INSTR__TYPE__TYPE_BYTES)
            slot_store(pass, slot, word * sizeof(uint64_t),
                       LLVMConstNull(LLVMArrayType2(pass->i64, words)));
        slot_store(pass, slot, word * sizeof(uint64_t), value);
        word += words;
    }
    return slot;
}

LLVMValueRef build_record(struct pass *pass, struct function_state *state,
                          const struct pending_event *event)
{
    LLVMValueRef site = LLVMConstInt(pass->i32, event->site, false);
    if (event->counted)
        return call_stub(pass, state, STUB_COUNTER, &site);
    LLVMValueRef frame = event->timed ? build_frame_address(pass) : LLVMConstNull(pass->ptr);
    if (event->library.frame_depth) {
        LLVMValueRef offset = LLVMConstInt(pass->i64, -(int64_t)event->library.frame_depth, true);
        frame = LLVMBuildGEP2(pass->builder, pass->i8, frame, &offset, 1, "");
    }
    if (event->has_mode) {
        get_mode_word(pass, event->site); /* the stub needs the array too */
        return call_stub(pass, state, STUB_RECORD_CALL, (LLVMValueRef[]){site, frame});
    }
    if (!event->timed && event->words == 1 &&
        is_word_sized(pass, LLVMTypeOf(event->values->pdata[0])))
        return call_stub(pass, state, STUB_RECORD_WORD,
                         (LLVMValueRef[]){site, convert_to_word(pass, event->values->pdata[0])});
    return call_stub(pass, state, STUB_RECORD,
                     (LLVMValueRef[]){site, frame, store_event_words(pass, state, event),
                                      LLVMConstInt(pass->i32, event->words, false)});
}

LLVMValueRef build_placeholder(struct pass *pass)
{
    return LLVMBuildFreeze(pass->builder, LLVMConstNull(pass->i8), "");
}

void pending_event_free(void *data)
{
    struct pending_event *event = data;
    g_ptr_array_unref(event->values);
    g_free(event);
}

void trace_emit(struct event *event)
{
    struct site *site = &event->site;
    g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(field_free);
    g_autoptr(GArray) constants = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    struct record record = {site, fields, constants, values, 0};
    position_builder_at_site(site);
    EACH_ARGUMENT (i, event)
        add_argument(&record, event, i);
    struct pending_event pending = {.placeholder = build_placeholder(site->pass),
                                    .site = add_site(&record),
                                    .counted = !site->is_recorded,
                                    .timed = site->opportunity->timed,
                                    .has_mode = site->is_recorded && !record.words &&
                                                get_site_role(site) != INSTR__ROLE__ROLE_PLAIN,
                                    .is_entry = get_site_role(site) == INSTR__ROLE__ROLE_ENTER,
                                    .values = g_ptr_array_ref(values),
                                    .words = record.words};
    if (pending.is_entry)
        g_hash_table_insert(site->pass->tracer->entry_sites, site->function_state->function,
                            GUINT_TO_POINTER(pending.site));
    g_hash_table_insert(site->pass->tracer->pending, pending.placeholder,
                        g_memdup2(&pending, sizeof pending));
}

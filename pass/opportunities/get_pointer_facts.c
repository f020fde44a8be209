/* The filter properties that describe a site's pointer. A memory copy has two pointers, and a
 * property reports only what holds for both, so that a filter that skips safe accesses does not
 * skip a copy with one unsafe pointer. */
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

enum { MAX_POINTERS = 2 };

static struct datum get_named_datum(struct site *site, const char *name)
{
    const struct argument *argument = argument_find(site->opportunity->arguments, name);
    return argument ? argument_get_datum(argument, site) : make_empty_datum();
}

static unsigned list_site_pointers(struct site *site, LLVMValueRef *pointers)
{
    static const char *const names[MAX_POINTERS] = {"pointer", "source"};
    unsigned count = 0;
    for (unsigned i = 0; i < MAX_POINTERS; i++) {
        struct datum datum = get_named_datum(site, names[i]);
        if (datum.kind == DATUM_VALUE && value_is_pointer(datum.value))
            pointers[count++] = datum.value;
    }
    return count;
}

/* The result's `object` is NULL if the site has no pointer. */
static struct instr_base get_common_base(struct site *site)
{
    LLVMValueRef pointers[MAX_POINTERS];
    struct instr_base common = {};
    for (unsigned i = 0, count = list_site_pointers(site, pointers); i < count; i++) {
        struct instr_base base = instr_base_of(site->function_state->bases, pointers[i]);
        if (i && base.kind != common.kind)
            base.kind = INSTR_BASE_UNKNOWN;
        base.has_offset &= !i || (common.has_offset && common.offset == base.offset);
        common = base;
    }
    return common;
}

static struct instr_known get_common_facts(struct site *site)
{
    LLVMValueRef pointers[MAX_POINTERS];
    struct instr_known common = {};
    struct function_state *state = site->function_state;
    for (unsigned i = 0, count = list_site_pointers(site, pointers); i < count; i++) {
        if (!state->knowledge)
            state->knowledge = instr_knowledge_new(state->function);
        struct instr_known known = instr_known_at(state->knowledge, pointers[i], site->instruction);
        common = !i ? known
                    : (struct instr_known){common.nonnull && known.nonnull,
                                           MIN(common.align, known.align),
                                           MIN(common.dereferenceable, known.dereferenceable)};
    }
    return common;
}

/* A datum for the proven lower `bound`. As a condition it is true if `bound` is at least the site's
 * argument `required_name`. */
static struct datum make_bound_datum(struct site *site, uint64_t bound, const char *required_name)
{
    struct datum required = get_named_datum(site, required_name),
                 datum = make_number_datum(MIN(bound, INT64_MAX));
    datum.truth_value = required.kind == DATUM_NUMBER && bound >= (uint64_t)required.number;
    return datum;
}

struct datum get_base_kind(struct site *site)
{
    struct instr_base base = get_common_base(site);
    return make_text_datum(base.object ? instr_base_kind_name(base.kind) : NULL);
}

struct datum get_constant_offset(struct site *site)
{
    struct instr_base base = get_common_base(site);
    return (struct datum){base.has_offset ? DATUM_NUMBER : DATUM_BUILT, base.offset,
                          .truth_value = base.has_offset};
}

struct datum get_known_nonnull(struct site *site)
{
    return make_number_datum(get_common_facts(site).nonnull);
}

struct datum get_known_align(struct site *site)
{
    return make_bound_datum(site, get_common_facts(site).align, "alignment");
}

struct datum get_known_dereferenceable(struct site *site)
{
    return make_bound_datum(site, get_common_facts(site).dereferenceable, "value_size");
}

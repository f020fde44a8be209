/* Operations on a site that the getters and the sinks share. */
#include "pass/opportunities/site.h"

#include "pass/context/builder.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/source_locations.h"

void position_builder_at_site(const struct site *site)
{
    position_builder_before(site->pass, site->before);
}

LLVMValueRef datum_build_value(struct site *site, const struct datum *datum)
{
    if (datum->kind == DATUM_BUILT)
        return datum->build(site, datum);
    return datum->kind == DATUM_VALUE ? datum->value : NULL;
}

struct instr_site site_describe(struct site *site)
{
    struct source source = site_get_source(site);
    enum scope scope = site->opportunity->scope;
    return (struct instr_site){
        .opportunity = site->opportunity->name,
        .post = site->position == POST,
        .function =
            scope == SCOPE_MODULE || scope == SCOPE_GLOBAL ? NULL : site->function_state->function,
        .value = site->subject,
        .file = source.file,
        .line = source.line,
        .id = get_id(site).number,
        .unique_id = get_unique_id(site).number,
        .module = site->pass->module,
        .instruction = site->instruction,
    };
}

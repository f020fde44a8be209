/* Builds a module's site table (proto/sites.proto). */
#ifndef INSTR_PASS_SINKS_TRACE_SITE_TABLE_H
#define INSTR_PASS_SINKS_TRACE_SITE_TABLE_H

#include "pass/opportunities/source_locations.h"
#include "proto/sites.pb-c.h"

struct site_table *site_table_new(struct pass *pass);
void site_table_free(struct site_table *table);

/* Returns the new site's number. Copies all its arguments. */
uint32_t site_table_add_site(struct site_table *table, LLVMValueRef function, struct source source,
                             const GPtrArray *other_locations, const Instr__Layout *layout,
                             const GArray *constants);
/* The same for an entry or exit of the library function `name`, which is called at `source`. */
uint32_t site_table_add_library_site(struct site_table *table, const char *name,
                                     struct source source, const Instr__Layout *layout);
/* Sets `previous_site` and `base_references` of the Site numbered `site`. */
void site_table_link_site(struct site_table *table, uint32_t site, uint32_t previous_site,
                          const int32_t *base_references, size_t base_reference_count);
uint32_t site_table_intern_string(struct site_table *table, const char *text);
uint32_t site_table_count_sites(const struct site_table *table);
/* Records `cause` as the reason that `function` is not instrumented, and replaces its sites,
 * numbered [first, end), with sites that have no opportunity. */
void site_table_mark_uninstrumented(struct site_table *table, LLVMValueRef function,
                                    const char *cause, uint32_t first, uint32_t end);
/* Serializes the table. Returns NULL if the module has no sites, and either no function or no
 * config that applies to it. */
GByteArray *site_table_pack(const struct site_table *table);

/* build_configs.c: a SiteTable of only the configs that apply to the module; NULL if none does. */
GBytes *pack_build_configs(struct pass *pass);

#endif

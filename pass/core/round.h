/* Queries about the configs of the current round, `pass->configs`. */
#ifndef INSTR_PASS_CORE_ROUND_H
#define INSTR_PASS_CORE_ROUND_H

#include "pass/config/config.h"
#include "pass/opportunities/site.h"

/* Returns the reason that `config` skips the whole module, or NULL. */
const char *get_module_skip_reason(const struct pass *pass, const struct instr_config *config);
/* Sets `pass->skip_reasons` for `function`, or for the module if it is NULL. Returns false if all
 * configs skip it. */
bool round_select_function(struct pass *pass, LLVMValueRef function);
/* The table that every site of the round points into. */
const struct opportunity *round_get_opportunities(const struct pass *pass);
int round_count_opportunities(const struct pass *pass);
bool round_is_enabled(const struct pass *pass, int index, enum position position);

/* Sets `site->config`, which may be NULL, and copies the setting that the getters read. */
static inline void site_set_config(struct site *site, const struct instr_config *config)
{
    site->config = config;
    site->demangles_names = config && config->demangle_function_names;
}

#endif

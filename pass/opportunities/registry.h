/* A copy of the table that a tool extends through instr/pass.h. Built-in rows keep their indices,
 * so a config without a registry can share a round with configs that have one. */
#ifndef INSTR_PASS_OPPORTUNITIES_REGISTRY_H
#define INSTR_PASS_OPPORTUNITIES_REGISTRY_H

#include "pass/opportunities/table.h"

/* For a NULL `registry`, both describe the built-in table. */
const struct opportunity *registry_get_opportunities(const struct instr_registry *registry);
int registry_count_opportunities(const struct instr_registry *registry);

#endif

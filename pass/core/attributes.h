/* Removes the attributes that instrumentation invalidates. */
#ifndef INSTR_PASS_CORE_ATTRIBUTES_H
#define INSTR_PASS_CORE_ATTRIBUTES_H

#include "pass/context/pass.h"

/* Drops the attributes and derived facts that the inserted code has made false. */
void drop_invalid_attributes(struct pass *pass);

#endif

/* Abbreviates the template arguments and parameters of a demangled name. */
#ifndef INSTR_COMMON_BRACKETS_H
#define INSTR_COMMON_BRACKETS_H

#include <glib.h>

/* Replaces with ".." the contents of each pair of brackets that lies inside `nesting` others.
 * Parentheses after a space hold the file name of a function's label, and are kept. */
void collapse_brackets(GString *name, size_t nesting);

#endif

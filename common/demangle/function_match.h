/* How users name functions, in queries, configs, switches and triggers alike. A pattern is a symbol
 * or a name, where parameters, template arguments, outer scopes, anonymous namespaces, ABI tags and
 * module names may be left off, * and ? are wildcards, and "FILE:" may go before. */
#ifndef INSTR_COMMON_DEMANGLE_FUNCTION_MATCH_H
#define INSTR_COMMON_DEMANGLE_FUNCTION_MATCH_H

/* In order of increasing match quality. */
enum function_match { MATCH_NONE, MATCH_WILDCARD, MATCH_UNSCOPED, MATCH_BARE, MATCH_EXACT };

/* `file` may be null. */
enum function_match match_function(const char *pattern, const char *symbol, const char *file);
/* Returns the part of `pattern` after its "FILE:" prefix, or all of it. */
const char *get_pattern_name(const char *pattern);
/* Demangles `symbol` without arguments: "std::vector::push_back" for
 * "std::vector<int>::push_back(int&&)". The caller frees the result. */
char *get_bare_name(const char *symbol);

#endif

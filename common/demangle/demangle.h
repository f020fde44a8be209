/* Source names of C++ and Rust symbols, for the pass, the collector and the queries. Time, memory
 * and stack use are bounded for any input. Safe on any thread. */
#ifndef INSTR_COMMON_DEMANGLE_DEMANGLE_H
#define INSTR_COMMON_DEMANGLE_DEMANGLE_H

/* In bytes. docs/limits.md states both. */
enum { MAX_NAME_LENGTH = 64 << 10, MAX_SYMBOL_LENGTH = 256 << 10 };

enum name_format {
    NAME_WITH_RETURN_TYPE,   /* int json::parse<char>(char const*) */
    NAME_WITH_PARAMETERS,    /* json::parse<char>(char const*) */
    NAME_WITHOUT_PARAMETERS, /* json::parse<char> */
    NAME_WITHOUT_ARGUMENTS,  /* json::parse */
};

/* Returns the demangled name, or a copy of a symbol that is not mangled. The caller frees it.
 * A name that would exceed MAX_NAME_LENGTH is abbreviated. In the formats with parameters, it then
 * ends in a hash of the symbol: "evaluate<...>() #5d41402abc4b2a76". */
char *demangle_with_format(const char *symbol, enum name_format format);

static inline char *demangle(const char *symbol)
{
    return demangle_with_format(symbol, NAME_WITH_PARAMETERS);
}

#endif

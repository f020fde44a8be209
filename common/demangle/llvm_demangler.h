/* C bindings of LLVM's demangler, which has only a C++ interface. */
#ifndef INSTR_COMMON_DEMANGLE_LLVM_DEMANGLER_H
#define INSTR_COMMON_DEMANGLE_LLVM_DEMANGLER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A node of the syntax graph of an Itanium symbol. Back-references share nodes. */
struct itanium_node;

/* Returns memory that is aligned for pointers and outlives the graph. */
typedef void *itanium_allocator(void *data, size_t size, bool is_node);
/* Returns null if the symbol is malformed. The graph points into `symbol`. */
struct itanium_node *itanium_parse(const char *symbol, itanium_allocator *allocate, void *data);

/* LLVM's node classes that callers distinguish. */
#define ITANIUM_KINDS(X)                                                                           \
    X(ITANIUM_DOT_SUFFIX, DotSuffix)                                                               \
    X(ITANIUM_ENCLOSING_EXPRESSION, EnclosingExpr)                                                 \
    X(ITANIUM_FOLD_EXPRESSION, FoldExpr)                                                           \
    X(ITANIUM_FUNCTION, FunctionEncoding)                                                          \
    X(ITANIUM_FUNCTION_TYPE, FunctionType)                                                         \
    X(ITANIUM_LOCAL_NAME, LocalName)                                                               \
    X(ITANIUM_NESTED_NAME, NestedName)                                                             \
    X(ITANIUM_PACK, ParameterPack)                                                                 \
    X(ITANIUM_PACK_EXPANSION, ParameterPackExpansion)                                              \
    X(ITANIUM_PACK_SIZE, SizeofParamPackExpr)                                                      \
    X(ITANIUM_SPECIAL_NAME, SpecialName)                                                           \
    X(ITANIUM_TEMPLATE_ARGUMENTS, TemplateArgs)                                                    \
    X(ITANIUM_TEMPLATE_INSTANCE, NameWithTemplateArgs)
#define ITANIUM_ENUMERATOR(kind, llvm_class) kind,
enum itanium_kind { ITANIUM_KINDS(ITANIUM_ENUMERATOR) ITANIUM_OTHER };
enum itanium_kind itanium_get_kind(const struct itanium_node *node);

/* Called for each operand of a node in order, with a child node or with the length of a text. An
 * absent child, or an operand of another type, is a null `child` with a `text_length` of 0. */
typedef void itanium_visitor(void *data, struct itanium_node *child, size_t text_length);
void itanium_visit_operands(const struct itanium_node *node, itanium_visitor *visit, void *data);

/* `function` must be an ITANIUM_FUNCTION. */
void itanium_remove_return_type(struct itanium_node *function);
/* Overwrites a node that has two operands or more. `text` must outlive the graph. */
void itanium_replace_with_text(struct itanium_node *node, const char *text);

/* The cost of these two is unbounded. The caller frees the result with free(). */
char *itanium_print(const struct itanium_node *node);
/* Returns null if the symbol is malformed. */
char *rust_v0_print(const char *symbol);

#ifdef __cplusplus
}
#endif

#endif

/* The interface between shim.cpp, which wraps clang's syntax tree, and template_size.c. */
#ifndef INSTR_PASS_FRONTEND_FRONTEND_H
#define INSTR_PASS_FRONTEND_FRONTEND_H

#ifdef __cplusplus
extern "C" {
#endif

struct template_argument;
/* Returns false to stop the iteration. */
typedef bool argument_visitor(const struct template_argument *argument, void *data);
/* Calls `visit` for each direct part of `wrapped`: the elements of a pack, a pointee or an element
 * type, the types of a signature, or a class's enclosing class and template arguments. Returns
 * false if `visit` did. */
bool shim_visit_parts(const struct template_argument *wrapped, argument_visitor *visit, void *data);

/* `arguments` is a pack of a function's template arguments. */
bool is_argument_pack_too_large(const struct template_argument *arguments);

#ifdef __cplusplus
}
#endif

#endif

/* Knowledge retention: what instructions imply, kept in the operand bundles of llvm.assume.
 *
 *     call void @llvm.assume(i1 true) [ "nonnull"(ptr %p), "align"(ptr %p, i64 8) ]
 *     %v = load i64, ptr %p, align 8
 *
 * Edits made here are undone by the sandbox like any other. Everything belongs to the thread that
 * uses the module's context, and the destructors accept NULL. */
#ifndef INSTR_KNOWLEDGE_H
#define INSTR_KNOWLEDGE_H

#include "instr/sandbox.h"

#include <stdint.h>

LLVM_C_EXTERN_C_BEGIN

/* One operand bundle. */
struct instr_fact {
    const char *attribute; /* "nonnull", "align", ...; never freed; NULL for no fact */
    LLVMValueRef value;    /* NULL for a fact about no value, such as "cold" */
    uint64_t argument;     /* 0 if the attribute takes none, or it is known only at run time */
};

/* Building */

/* An assume of what a load, a store or a call implies, or NULL if that is nothing. It is in no
 * block: insert it, or free it with LLVMDeleteInstruction. */
LLVMValueRef instr_assume_build(LLVMValueRef instruction);
/* Inserts that assume before the instruction, which can then be moved or erased with no loss.
 * Returns it, or NULL. */
LLVMValueRef instr_knowledge_salvage(LLVMValueRef instruction);
/* Salvages every instruction outside optnone functions, leaving out what nearby assumes say.
 * Returns the number of assumes added. */
unsigned instr_knowledge_retain(LLVMModuleRef module);

/* Reading */

enum instr_assume_query { INSTR_ASSUME_HIGHEST, INSTR_ASSUME_LOWEST };

bool instr_is_assume(LLVMValueRef value);
/* Whether the assume states `attribute` of `value`, or of anything if that is NULL. `argument` may
 * be NULL. */
bool instr_assume_has(LLVMValueRef assume, LLVMValueRef value, const char *attribute,
                      enum instr_assume_query query, uint64_t *argument);
/* The fact whose bundle holds an operand. Outside any bundle of an assume, there is no fact. */
struct instr_fact instr_fact_at_operand(LLVMValueRef assume, unsigned operand);
struct instr_fact instr_fact_at_use(LLVMUseRef use);
/* Whether the bundles say nothing: there are none, or each is "ignore" or is about a dropped or
 * folded value. The condition may still matter. */
bool instr_assume_is_empty(LLVMValueRef assume);

/* For many queries: (value, attribute) -> the assumes that state it. Stale after an edit. */
struct instr_fact_map;
struct instr_fact_range {
    LLVMValueRef assume;
    uint64_t min, max;
};

struct instr_fact_map *instr_fact_map_new(void);
void instr_fact_map_free(struct instr_fact_map *map);
void instr_fact_map_fill(struct instr_fact_map *map, LLVMValueRef assume);
/* One range for each assume, in the order filled. The map owns them, until it is next filled. */
const struct instr_fact_range *instr_fact_map_find(const struct instr_fact_map *map,
                                                   LLVMValueRef value, const char *attribute,
                                                   unsigned *count);

/* What is proven about a pointer */

struct instr_known {
    bool nonnull;
    uint64_t align;           /* at least 1 */
    uint64_t dereferenceable; /* bytes from the pointer on */
};

/* An index of a function as it is now, made in linear time. Query it before editing the function.
 */
struct instr_knowledge;
struct instr_knowledge *instr_knowledge_new(LLVMValueRef function);
void instr_knowledge_free(struct instr_knowledge *knowledge);
/* From attributes, metadata, allocas, globals, and the assumes that have run before `instruction`.
 * What `instruction` itself implies is not counted, as that is what a checker wants to check. */
struct instr_known instr_known_at(struct instr_knowledge *knowledge, LLVMValueRef pointer,
                                  LLVMValueRef instruction);

/* Replacing values */

/* Sets an operand of an access or a call. Of the old value only `noundef` is salvaged: the
 * replacement may be there because that value is null, misaligned or dangling.
 * The attributes and metadata that the new value could break are dropped. */
void instr_knowledge_replace_operand(LLVMValueRef instruction, unsigned operand,
                                     LLVMValueRef replacement);
/* After a function's values were replaced by `replacements`: drops the flags, attributes, metadata
 * and assumptions of all that is computed from them. Call it once a function, after reading any
 * flags that hooks are to see; it takes linear time. */
void instr_knowledge_drop_derived(struct instr_sandbox *sandbox, const LLVMValueRef *replacements,
                                  unsigned count);

/* Assumptions, named "promise" in this API: the facts that can be checked while the program runs */

enum instr_promise_kind { INSTR_PROMISE_CONDITION, INSTR_PROMISE_NONNULL, INSTR_PROMISE_ALIGN };

/* The `parameter` when `value` is the call itself, so that the check goes after it. */
enum { INSTR_PROMISE_OF_RESULT = -1 };

struct instr_promise {
    enum instr_promise_kind kind;
    LLVMValueRef value;
    LLVMValueRef alignment, offset; /* value - offset is aligned; offset may be NULL */
    int parameter;                  /* the call's argument, from 1; 0 for an assume */
};

/* "condition", "nonnull" or "align". */
const char *instr_promise_kind_name(enum instr_promise_kind kind);
/* The assumptions of an assume, or of a call's arguments and result. Free the array with free(). */
struct instr_promise *instr_promises_of(LLVMValueRef instruction, unsigned *count);
/* An i1 that is true if the assumption holds. */
LLVMValueRef instr_promise_build_check(LLVMBuilderRef builder,
                                       const struct instr_promise *assumption);
/* Removes an instruction's assumptions, or the optimizer would use them to delete their checks. An
 * assume is erased, and a load loses what its metadata says of a pointer. */
void instr_promises_withdraw(struct instr_sandbox *sandbox, LLVMValueRef instruction);
/* Removes the assumptions in function attributes. Calls inherit these, so call it after the last
 * instr_promises_of, and outside any transaction. */
void instr_promises_withdraw_declared(LLVMModuleRef module);

LLVM_C_EXTERN_C_END

#endif

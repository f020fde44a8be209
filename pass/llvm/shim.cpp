// Wrappers, with no logic, of the calls that LLVM-C lacks.
#include "pass/llvm/shim.h"

#include <llvm/ADT/APSInt.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/CodeGen/DebugHandlerBase.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

using namespace llvm;

// clang-format off
static Instruction *unwrap_instruction(LLVMValueRef v) { return unwrap<Instruction>(v); }
static DbgVariableRecord *unwrap_variable_record(LLVMDbgRecordRef r) { return dyn_cast<DbgVariableRecord>(unwrap(r)); }

void shim_insert_before(LLVMValueRef instruction, LLVMValueRef before) { unwrap_instruction(instruction)->insertBefore(unwrap_instruction(before)->getIterator()); }
void shim_append_instruction(LLVMValueRef instruction, LLVMBasicBlockRef block) { unwrap_instruction(instruction)->insertInto(unwrap(block), unwrap(block)->end()); }
LLVMBasicBlockRef shim_split_block(LLVMValueRef first_of_tail, const char *name) { return wrap(unwrap_instruction(first_of_tail)->getParent()->splitBasicBlock(unwrap_instruction(first_of_tail), name)); }
void shim_set_use(LLVMUseRef use, LLVMValueRef value) { unwrap(use)->set(unwrap(value)); }
#ifndef __clang_analyzer__ // It takes the operands that LLVM keeps in front of a User for an underflow.
void shim_set_incoming_block(LLVMValueRef phi, unsigned index, LLVMBasicBlockRef block) { unwrap<PHINode>(phi)->setIncomingBlock(index, unwrap(block)); }
#endif
void shim_remove_incoming(LLVMValueRef phi, unsigned index) { unwrap<PHINode>(phi)->removeIncomingValue(index, false); }
void shim_remove_last_case(LLVMValueRef switch_instruction) { auto *s = unwrap<SwitchInst>(switch_instruction); s->removeCase(std::prev(s->case_end())); }

void *shim_get_function_attributes(LLVMValueRef function) { return unwrap<Function>(function)->getAttributes().getRawPointer(); }
void shim_set_function_attributes(LLVMValueRef function, void *attributes) { unwrap<Function>(function)->setAttributes(__builtin_bit_cast(AttributeList, attributes)); }
void *shim_get_call_attributes(LLVMValueRef call) { return unwrap<CallBase>(call)->getAttributes().getRawPointer(); }
void shim_set_call_attributes(LLVMValueRef call, void *attributes) { unwrap<CallBase>(call)->setAttributes(__builtin_bit_cast(AttributeList, attributes)); }

void shim_visit_records(LLVMValueRef instruction, shim_record_fn visit, void *data) { for (DbgRecord &r : unwrap_instruction(instruction)->getDbgRecordRange()) visit(wrap(&r), data); }
void shim_detach_record(LLVMDbgRecordRef record) { unwrap(record)->removeFromParent(); }
void shim_attach_record(LLVMDbgRecordRef record, LLVMValueRef instruction) { unwrap_instruction(instruction)->getParent()->insertDbgRecordBefore(unwrap(record), unwrap_instruction(instruction)->getIterator()); }
void shim_delete_records(LLVMValueRef instruction) { unwrap_instruction(instruction)->dropDbgRecords(); }
unsigned shim_count_record_values(LLVMDbgRecordRef record) { return unwrap_variable_record(record) ? unwrap_variable_record(record)->getNumVariableLocationOps() : 0; }
LLVMValueRef shim_get_record_value(LLVMDbgRecordRef record, unsigned index) { return wrap(unwrap_variable_record(record)->getVariableLocationOp(index)); }
void shim_set_record_value(LLVMDbgRecordRef record, unsigned index, LLVMValueRef value) { unwrap_variable_record(record)->replaceVariableLocationOp(index, unwrap(value)); }
LLVMValueRef shim_get_record_address(LLVMDbgRecordRef record) { auto *v = unwrap_variable_record(record); return v && v->isDbgAssign() ? wrap(v->getAddress()) : nullptr; }
bool shim_record_is_parameter(LLVMDbgRecordRef record) { return unwrap_variable_record(record)->getVariable()->isParameter(); }
bool shim_record_is_unsigned(LLVMDbgRecordRef record) { auto *t = unwrap_variable_record(record)->getVariable()->getType(); return t && DebugHandlerBase::isUnsignedDIType(t); }
const char *shim_get_record_name(LLVMDbgRecordRef record, unsigned *length) { StringRef name = unwrap_variable_record(record)->getVariable()->getName(); *length = name.size(); return name.data(); }
void shim_set_record_address(LLVMDbgRecordRef record, LLVMValueRef address) { unwrap_variable_record(record)->setAddress(unwrap(address)); }

unsigned shim_get_index_bits(LLVMTargetDataRef layout, unsigned address_space) { return unwrap(layout)->getIndexSizeInBits(address_space); }
uint64_t shim_get_store_size(LLVMTargetDataRef layout, LLVMTypeRef type) { return unwrap(layout)->getTypeStoreSize(unwrap(type)).getKnownMinValue(); }
uint64_t shim_get_alloc_size(LLVMTargetDataRef layout, LLVMTypeRef type) { return unwrap(layout)->getTypeAllocSize(unwrap(type)).getKnownMinValue(); }
uint64_t shim_get_field_offset(LLVMTargetDataRef layout, LLVMTypeRef structure, unsigned field) { return unwrap(layout)->getStructLayout(unwrap<StructType>(structure))->getElementOffset(field).getKnownMinValue(); }
bool shim_is_scalable(LLVMTypeRef type) { return unwrap(type)->isScalableTy(); }
uint64_t shim_get_low_bits(LLVMValueRef literal) { return unwrap<ConstantInt>(literal)->getValue().sextOrTrunc(64).getZExtValue(); }
LLVMValueRef shim_get_splat_value(LLVMValueRef vector) { return wrap(unwrap<Constant>(vector)->getSplatValue()); }
unsigned shim_get_argument_number(LLVMValueRef argument) { return unwrap<Argument>(argument)->getArgNo(); }
bool shim_is_interposable(LLVMValueRef global) { return unwrap<GlobalValue>(global)->isInterposable(); }
bool shim_has_address_taken(LLVMValueRef function) { return unwrap<Function>(function)->hasAddressTaken(); }
bool shim_is_removable(LLVMValueRef instruction) { return wouldInstructionBeTriviallyDead(unwrap_instruction(instruction)); }
bool shim_is_guaranteed_to_continue(LLVMValueRef instruction) { return isGuaranteedToTransferExecutionToSuccessor(unwrap_instruction(instruction)); }
void shim_drop_poison_flags(LLVMValueRef instruction) { unwrap_instruction(instruction)->dropPoisonGeneratingFlags(); }
struct FlagAccess : Instruction { static void set(Instruction *i, unsigned flags) { static_cast<FlagAccess *>(i)->SubclassOptionalData = flags; } };
unsigned shim_get_flags(LLVMValueRef instruction) { return unwrap_instruction(instruction)->getRawSubclassOptionalData(); }
void shim_set_flags(LLVMValueRef instruction, unsigned flags) { FlagAccess::set(unwrap_instruction(instruction), flags); }
LLVMBasicBlockRef shim_get_single_predecessor(LLVMBasicBlockRef block) { return wrap(unwrap(block)->getSinglePredecessor()); }
unsigned shim_get_operand_number(LLVMUseRef use) { return unwrap(use)->getOperandNo(); }

struct shim_dominators { DominatorTree tree; };
shim_dominators *shim_dominators_new(LLVMValueRef function) { return new shim_dominators{DominatorTree(*unwrap<Function>(function))}; }
void shim_dominators_free(shim_dominators *tree) { delete tree; }
bool shim_is_dominator(shim_dominators *tree, LLVMBasicBlockRef a, LLVMBasicBlockRef b) { return tree->tree.dominates(unwrap(a), unwrap(b)); }

struct shim_library { TargetLibraryInfoImpl functions; };
shim_library *shim_library_new(LLVMModuleRef module) { return new shim_library{TargetLibraryInfoImpl(Triple(unwrap(module)->getTargetTriple()))}; }
void shim_library_free(shim_library *library) { delete library; }
bool shim_is_library_function(const shim_library *library, LLVMValueRef function) { LibFunc id; return library->functions.getLibFunc(*unwrap<Function>(function), id); }

char *shim_verify_function(LLVMValueRef function) { std::string text; raw_string_ostream out(text); verifyFunction(*unwrap<Function>(function), &out); return LLVMCreateMessage(text.c_str()); }

struct shim_regex { Regex regex; };
shim_regex *shim_regex_new(const char *pattern) { return new shim_regex{Regex(pattern)}; }
void shim_regex_free(shim_regex *regex) { delete regex; }
char *shim_regex_get_error(shim_regex *regex) { std::string text; regex->regex.isValid(text); return LLVMCreateMessage(text.c_str()); }
bool shim_regex_has_match(const shim_regex *regex, const char *text) { return regex->regex.match(text); }
unsigned shim_compute_edit_distance(const char *a, const char *b, unsigned limit) { return StringRef(a).edit_distance_insensitive(b, true, limit); }

int shim_compare_signed(LLVMValueRef a, LLVMValueRef b) { return APSInt::compareValues(APSInt(unwrap<ConstantInt>(a)->getValue(), false), APSInt(unwrap<ConstantInt>(b)->getValue(), false)); }
bool shim_is_swifterror(LLVMValueRef value) { return unwrap(value)->isSwiftError(); }
bool shim_is_inalloca(LLVMValueRef alloca) { return unwrap<AllocaInst>(alloca)->isUsedWithInAlloca(); }
bool shim_is_dso_local(LLVMValueRef global) { return unwrap<GlobalValue>(global)->isDSOLocal(); }
void shim_set_dso_local(LLVMValueRef global, bool is_local) { auto *g = unwrap<GlobalValue>(global); g->setDSOLocal(is_local || g->isImplicitDSOLocal()); }
unsigned shim_get_sync_scope(LLVMValueRef access) { return getAtomicSyncScopeID(unwrap_instruction(access)).value_or(SyncScope::System); }
unsigned shim_get_globals_address_space(LLVMTargetDataRef layout) { return unwrap(layout)->getDefaultGlobalsAddressSpace(); }
LLVMValueRef shim_convert_to_instruction(LLVMValueRef constant_expression) { return wrap(unwrap<ConstantExpr>(constant_expression)->getAsInstruction()); }
void shim_copy_metadata(LLVMValueRef to, LLVMValueRef from) { unwrap_instruction(to)->copyMetadata(*unwrap_instruction(from)); }
LLVMMetadataRef shim_get_subprogram(LLVMMetadataRef location) { return wrap(unwrap<DILocation>(location)->getScope()->getSubprogram()); }
char *shim_get_subprogram_name(LLVMMetadataRef subprogram) { auto *s = unwrap<DISubprogram>(subprogram); return LLVMCreateMessage((s->getLinkageName().empty() ? s->getName() : s->getLinkageName()).str().c_str()); }
bool shim_subprogram_is_local(LLVMMetadataRef subprogram) { return unwrap<DISubprogram>(subprogram)->isLocalToUnit(); }
unsigned shim_count_source_types(LLVMMetadataRef subprogram) { auto *t = unwrap<DISubprogram>(subprogram)->getType(); return t ? t->getTypeArray().size() : 0; }
// NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): LLVM keeps operands before their node
bool shim_source_type_is_unsigned(LLVMMetadataRef subprogram, unsigned index) { auto *t = unwrap<DISubprogram>(subprogram)->getType()->getTypeArray()[index]; return t && DebugHandlerBase::isUnsignedDIType(t); }
LLVMValueRef shim_add_function(LLVMModuleRef module, const char *name, LLVMTypeRef type) { auto *m = unwrap(module); return wrap(Function::createWithDefaultAttr(unwrap<FunctionType>(type), GlobalValue::InternalLinkage, m->getDataLayout().getProgramAddressSpace(), name, m)); }
void shim_add_constructor(LLVMValueRef function, int priority) { auto *f = unwrap<Function>(function); appendToGlobalCtors(*f->getParent(), f, priority); }
void shim_add_destructor(LLVMValueRef function, int priority) { auto *f = unwrap<Function>(function); appendToGlobalDtors(*f->getParent(), f, priority); }
bool shim_inline_call(LLVMValueRef call) { InlineFunctionInfo info; return InlineFunction(*unwrap<CallBase>(call), info).isSuccess(); }
// clang-format on

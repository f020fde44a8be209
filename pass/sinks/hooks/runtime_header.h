/* Helpers for a runtime's hooks, with the names that LLVM's Instrumentor gives them. Generated with
 * the stubs, and rewritten with them. */
#ifndef INSTRUMENTOR_RUNTIME_H
#define INSTRUMENTOR_RUNTIME_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Hooks call these functions, so they must not call hooks. */
#ifdef __clang__
#pragma clang attribute push(__attribute__((disable_sanitizer_instrumentation)),                   \
                             apply_to = function)
#endif

// clang-format off
enum LLVMTypeID {
    HalfTyID, BFloatTyID, FloatTyID, DoubleTyID, X86_FP80TyID, FP128TyID, PPC_FP128TyID,
    VoidTyID, LabelTyID, MetadataTyID, X86_AMXTyID, TokenTyID,
    IntegerTyID, ByteTyID, FunctionTyID, PointerTyID,
    StructTyID, ArrayTyID, FixedVectorTyID, ScalableVectorTyID, TypedPointerTyID, TargetExtTyID
};

static inline const char *getLLVMTypeIDName(int32_t type_id)
{
    static const char names[][16] = {
        "half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128",
        "void", "label", "metadata", "x86_amx", "token",
        "integer", "integer", "function", "pointer",
        "struct", "array", "fixed_vector", "scalable_vector", "typed_pointer", "target_ext"};
    if (type_id == -1)
        return "none";
    return type_id >= 0 && type_id <= TargetExtTyID ? names[type_id] : "unknown";
}

/* The values of the `opcode` argument: enumerator suffix, name in LLVM IR, number. */
#define INSTRUMENTOR_OPCODES(X) \
    X(BR, "br", 3) X(SWITCH, "switch", 4) X(INDIRECTBR, "indirectbr", 5) \
    X(FNEG, "fneg", 13) X(ADD, "add", 14) X(FADD, "fadd", 15) X(SUB, "sub", 16) \
    X(FSUB, "fsub", 17) X(MUL, "mul", 18) X(FMUL, "fmul", 19) X(UDIV, "udiv", 20) \
    X(SDIV, "sdiv", 21) X(FDIV, "fdiv", 22) X(UREM, "urem", 23) X(SREM, "srem", 24) \
    X(FREM, "frem", 25) X(SHL, "shl", 26) X(LSHR, "lshr", 27) X(ASHR, "ashr", 28) \
    X(AND, "and", 29) X(OR, "or", 30) X(XOR, "xor", 31) \
    X(TRUNC, "trunc", 39) X(ZEXT, "zext", 40) X(SEXT, "sext", 41) X(FPTOUI, "fptoui", 42) \
    X(FPTOSI, "fptosi", 43) X(UITOFP, "uitofp", 44) X(SITOFP, "sitofp", 45) \
    X(FPTRUNC, "fptrunc", 46) X(FPEXT, "fpext", 47) X(PTRTOINT, "ptrtoint", 48) \
    X(INTTOPTR, "inttoptr", 50) X(BITCAST, "bitcast", 51) X(ADDRSPACECAST, "addrspacecast", 52) \
    X(ICMP, "icmp", 55) X(FCMP, "fcmp", 56)

/* INSTRUMENTOR_OPCODE_FADD and so on. */
enum InstrumentorOpcode {
#define INSTRUMENTOR_ENUMERATOR(suffix, name, number) INSTRUMENTOR_OPCODE_##suffix = (number),
    INSTRUMENTOR_OPCODES(INSTRUMENTOR_ENUMERATOR)
#undef INSTRUMENTOR_ENUMERATOR
};

/* The instruction's name in LLVM IR, such as "fadd"; "unknown" for any other `opcode`. */
static inline const char *getLLVMOpcodeName(int32_t opcode)
{
    switch (opcode) {
#define INSTRUMENTOR_CASE(suffix, name, number) case (number): return (name);
    INSTRUMENTOR_OPCODES(INSTRUMENTOR_CASE)
#undef INSTRUMENTOR_CASE
    default: return "unknown";
    }
}
// clang-format on

typedef enum NumericFlags {
    NUMERIC_FLAG_NONE = 0,
    NUMERIC_FLAG_NO_SIGNED_WRAP = 1,
    NUMERIC_FLAG_NO_UNSIGNED_WRAP = 2,
    NUMERIC_FLAG_HAS_NO_NANS = 4,
    NUMERIC_FLAG_HAS_NO_INFS = 8,
    NUMERIC_FLAG_HAS_NO_SIGNED_ZEROS = 16,
    NUMERIC_FLAG_IS_DISJOINT = 32,
    NUMERIC_FLAG_IS_EXACT = 64
} NumericFlags;

typedef enum CompareFlags {
    COMPARE_FLAG_NONE = 0,
    COMPARE_FLAG_SAMESIGN = 1,
    COMPARE_FLAG_HAS_NO_NANS = 2,
    COMPARE_FLAG_HAS_NO_INFS = 4,
    COMPARE_FLAG_HAS_NO_SIGNED_ZEROS = 8
} CompareFlags;

/* An entry of a value pack is this header, padding up to a multiple of 8 bytes, and the value. */
typedef struct ValuePackHeader {
    uint32_t size, type_id;
} ValuePackHeader;

typedef struct ValuePackIterator {
    const char *current;
    uint64_t offset;
    uint32_t count, index;
} ValuePackIterator;

static inline void initValuePackIterator(ValuePackIterator *it, const void *pack, uint32_t count)
{
    it->current = (const char *)pack;
    it->offset = 0;
    it->count = pack ? count : 0;
    it->index = 0;
}

static inline ValuePackHeader getValuePackHeader(const ValuePackIterator *it)
{
    ValuePackHeader header;
    __builtin_memcpy(&header, it->current, sizeof header);
    return header;
}

/* Aligned to at most 8 bytes: copy a wider value out before using it. */
static inline const void *getValuePackData(const ValuePackIterator *it)
{
    return it->current + sizeof(ValuePackHeader) + (8 - getValuePackHeader(it).size % 8) % 8;
}

static inline void nextValuePack(ValuePackIterator *it)
{
    if (it->index >= it->count) {
        it->current = NULL;
        return;
    }
    const char *next = (const char *)getValuePackData(it) + getValuePackHeader(it).size;
    it->offset += (uint64_t)(next - it->current);
    it->current = next;
    it->index++;
}

static inline uint64_t getValuePackOffset(const ValuePackIterator *it)
{
    return it->offset;
}

/* NULL if there is no such entry. `header` may be NULL. */
static inline const void *getValuePackEntry(const void *pack, uint32_t count, uint32_t index,
                                            ValuePackHeader *header)
{
    ValuePackIterator it;
    if (!pack || index >= count)
        return NULL;
    for (initValuePackIterator(&it, pack, count); it.index < index;)
        nextValuePack(&it);
    if (header)
        *header = getValuePackHeader(&it);
    return getValuePackData(&it);
}

#ifdef __cplusplus
// clang-format off
extern "C++" {

/* for (auto value : ValuePackRange(arguments, num_arguments)) ... */
class ValuePackRange {
public:
    struct ValueRef {
        ValuePackHeader header;
        const void *data;

        uint32_t type_id() const { return header.type_id; }
        uint32_t size() const { return header.size; }
        const char *type_name() const { return getLLVMTypeIDName(static_cast<int32_t>(type_id())); }
        template <typename T> const T *ptr() const { return static_cast<const T *>(data); }
        template <typename T> const T &as() const { return *ptr<T>(); }
    };

    /* Unless `max_size` is 0, iteration ends before the first entry that starts at that offset or
     * later. All iterators past their last entry are equal. */
    class iterator {
    public:
        iterator(const void *pack, uint32_t count, uint64_t max_size) : max_offset(max_size)
        {
            initValuePackIterator(&state, pack, count);
        }

        ValueRef operator*() const { return {getValuePackHeader(&state), getValuePackData(&state)}; }
        iterator &operator++() { nextValuePack(&state); return *this; }
        bool operator==(const iterator &other) const { return get_entry() == other.get_entry(); }
        bool operator!=(const iterator &other) const { return !(*this == other); }

    private:
        const char *get_entry() const
        {
            bool is_end = state.index >= state.count || (max_offset && state.offset >= max_offset);
            return is_end ? nullptr : state.current;
        }

        ValuePackIterator state;
        uint64_t max_offset;
    };

    ValuePackRange(const void *pack, uint32_t count, uint64_t max_size = 0)
        : first(pack, count, max_size) {}

    iterator begin() const { return first; }
    iterator end() const { return iterator(nullptr, 0, 0); }

private:
    iterator first;
};

template <typename T> const T *getValueAs(const void *pack, uint32_t count, uint32_t index)
{
    return static_cast<const T *>(getValuePackEntry(pack, count, index, nullptr));
}

}
// clang-format on
#endif

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif

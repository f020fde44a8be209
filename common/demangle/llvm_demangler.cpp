#include "common/demangle/llvm_demangler.h"

#include <concepts>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Demangle/ItaniumDemangle.h>

using namespace llvm::itanium_demangle;

namespace
{

struct Allocator {
    itanium_allocator *allocate;
    void *data;

    template <typename T, typename... Operands> T *makeNode(Operands &&...operands)
    {
        return new (allocate(data, sizeof(T), true)) T(std::forward<Operands>(operands)...);
    }
    void *allocateNodeArray(size_t count)
    {
        return allocate(data, count * sizeof(Node *), false);
    }
};

/* LLVM forgets the template arguments of a local entity, such as the call operator of a generic
 * lambda, before it parses that entity's signature, and so fails on `T_` there. */
struct Parser : AbstractManglingParser<Parser, Allocator> {
    using AbstractManglingParser::AbstractManglingParser;

    TemplateParamList entity_arguments;

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): called by CRTP
    Node *parseTemplateArgs(bool is_of_entity = false)
    {
        Node *node = AbstractManglingParser::parseTemplateArgs(is_of_entity);
        if (is_of_entity) {
            entity_arguments.clear();
            for (Node *argument : OuterTemplateParams)
                entity_arguments.push_back(argument);
        }
        return node;
    }

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): called by CRTP
    Node *parseLocalName(NameState *state)
    {
        Node *node = AbstractManglingParser::parseLocalName(state);
        if (node && state && state->EndsWithTemplateArgs) {
            OuterTemplateParams = std::move(entity_arguments);
            TemplateParams.clear();
            TemplateParams.push_back(&OuterTemplateParams);
        }
        return node;
    }
};

itanium_node *wrap_node(const Node *node)
{
    return reinterpret_cast<itanium_node *>(const_cast<Node *>(node));
}

const Node *unwrap_node(const itanium_node *node)
{
    return reinterpret_cast<const Node *>(node);
}

struct OperandVisitor {
    itanium_visitor *visit;
    void *data;

    void visit_operand(const std::derived_from<Node> auto *child)
    {
        visit(data, wrap_node(child), 0);
    }
    void visit_operand(std::string_view text)
    {
        visit(data, nullptr, text.size());
    }
    void visit_operand(NodeArray children)
    {
        for (const Node *child : children)
            visit_operand(child);
    }
    template <typename T>
        requires std::is_enum_v<T> || std::is_arithmetic_v<T>
    void visit_operand(T)
    {
        visit(data, nullptr, 0);
    }

    void operator()(const ForwardTemplateReference *node)
    {
        visit_operand(node->Ref);
    }
    void operator()(const auto *node)
    {
        node->match([this](auto... operands) { (this->visit_operand(operands), ...); });
    }
};

} // namespace

itanium_node *itanium_parse(const char *symbol, itanium_allocator *allocate, void *data)
{
    std::string_view text = symbol;
    Parser parser(text.begin(), text.end());
    parser.ASTAllocator = {allocate, data};
    return wrap_node(parser.parse());
}

itanium_kind itanium_get_kind(const itanium_node *node)
{
#define KIND_CASE(kind, llvm_class)                                                                \
    case Node::K##llvm_class:                                                                      \
        return kind;
    switch (unwrap_node(node)->getKind()) {
        ITANIUM_KINDS(KIND_CASE)
    default:
        return ITANIUM_OTHER;
    }
}

void itanium_visit_operands(const itanium_node *node, itanium_visitor *visit, void *data)
{
    unwrap_node(node)->visit(OperandVisitor{visit, data});
}

void itanium_remove_return_type(itanium_node *function)
{
    static_cast<const FunctionEncoding *>(unwrap_node(function))
        ->match([function](const Node *, auto... operands) {
            new (function) FunctionEncoding(nullptr, operands...);
        });
}

void itanium_replace_with_text(itanium_node *node, const char *text)
{
    new (node) NameType(text);
}

char *itanium_print(const itanium_node *node)
{
    OutputBuffer output;
    unwrap_node(node)->print(output);
    output += '\0';
    return output.getBuffer();
}

char *rust_v0_print(const char *symbol)
{
    return llvm::rustDemangle(symbol);
}

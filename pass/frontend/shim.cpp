/* The parts of clang's C++ interface that template_size.c needs, and the plugin's registration. */
#include "pass/frontend/frontend.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

using namespace clang;

static const template_argument *wrap(const TemplateArgument &argument)
{
    return reinterpret_cast<const template_argument *>(&argument);
}

bool shim_visit_parts(const template_argument *wrapped, argument_visitor *visit, void *data)
{
    auto visit_part = [=](const TemplateArgument &part) { return visit(wrap(part), data); };
    const auto &argument = *reinterpret_cast<const TemplateArgument *>(wrapped);
    if (argument.getKind() == TemplateArgument::Pack)
        return llvm::all_of(argument.pack_elements(), visit_part);
    if (argument.getKind() != TemplateArgument::Type)
        return true;
    QualType type = argument.getAsType().getCanonicalType();
    if (!type->getPointeeType().isNull())
        return visit_part(type->getPointeeType());
    if (const auto *array = type->getAsArrayTypeUnsafe())
        return visit_part(array->getElementType());
    if (const auto *function = type->getAs<FunctionProtoType>())
        return visit_part(function->getReturnType()) &&
               llvm::all_of(function->param_types(), visit_part);
    for (const DeclContext *scope = type->getAsTagDecl(); scope; scope = scope->getParent())
        if (const auto *instance = dyn_cast<ClassTemplateSpecializationDecl>(scope))
            if (!llvm::all_of(instance->getTemplateArgs().asArray(), visit_part))
                return false;
    return true;
}

namespace
{

/* clang passes each template instance here before it generates the instance's code. */
struct Consumer : ASTConsumer {
    bool HandleTopLevelDecl(DeclGroupRef group) override
    {
        for (Decl *declaration : group)
            if (auto *function = dyn_cast<FunctionDecl>(declaration))
                if (const auto *list = function->getTemplateSpecializationArgs())
                    if (is_argument_pack_too_large(wrap(TemplateArgument(list->asArray()))))
                        function->addAttr(NoDebugAttr::CreateImplicit(function->getASTContext()));
        return true;
    }
};

struct Action : PluginASTAction {
    std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override
    {
        return std::make_unique<Consumer>();
    }
    /* Returning false disables the plugin, so that debug information requested with -g stays
     * complete. */
    bool ParseArgs(const CompilerInstance &compiler, const std::vector<std::string> &) override
    {
        return compiler.getLangOpts().CPlusPlus &&
               compiler.getCodeGenOpts().getDebugInfo() == llvm::codegenoptions::LocTrackingOnly;
    }
    ActionType getActionType() override
    {
        return AddBeforeMainAction;
    }
};

const FrontendPluginRegistry::Add<Action> registration("instr", "Limit the cost of line tracking");

} // namespace

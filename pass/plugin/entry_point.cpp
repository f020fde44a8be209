// The plugin's entry point and command-line options, which LLVM offers only in C++.
#include "pass/llvm/version.h"
#include "pass/plugin/plugin.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include INSTR_PASS_PLUGIN_HEADER

using namespace llvm;

// clang-format off
static cl::opt<cl::boolOrDefault> enable("enable-instrumentor", cl::desc("Instrument at the end of the default pipelines"));
static cl::list<std::string> config_files("instrumentor-read-config-files", cl::desc("Config files, applied in order"), cl::CommaSeparated);
static cl::list<std::string> config_file("instrumentor-read-config-file", cl::desc("One more config file, whose name may hold commas"));
static cl::opt<std::string> paths_file("instrumentor-read-config-paths-file", cl::desc("A file that lists config files, one a line"));
static cl::opt<std::string> write_file("instrumentor-write-config-file", cl::desc("Write the effective config to this file"));
static cl::opt<bool> trace("instrumentor-trace", cl::desc("Record events for instrd, and call no hooks"));
static cl::opt<bool> strict("instrumentor-strict", cl::desc("Fail if a function cannot be instrumented"));
static cl::list<std::string> verifier_plugins("instrumentor-verifier-plugin", cl::desc("A library of checks that each instrumented function must pass"));
static cl::list<std::string> runtime_functions("instrumentor-runtime-function", cl::desc("The symbol of a function that hooks in another file call"));
static cl::list<std::string> kept_functions("instrumentor-keep-function", cl::desc("A pattern of functions that must not be inlined"));
static cl::opt<bool> scan_runtime("instrumentor-scan-runtime", cl::desc("Only print the symbols that the module defines and that its hooks use"));
static bool named_in_pipeline;
// clang-format on

// A plugin diagnostic, which clang reports under -Wbackend-plugin.
struct TextDiagnostic : DiagnosticInfo {
    const char *text;
    TextDiagnostic(const char *message, DiagnosticSeverity severity)
        : DiagnosticInfo(DK_FirstPluginKind, severity), text(message)
    {
    }
    void print(DiagnosticPrinter &printer) const override
    {
        printer << text;
    }
};

static void report_diagnostic(void *context, instr_severity severity, const char *message)
{
    static_cast<LLVMContext *>(context)->diagnose(
        TextDiagnostic(message, severity == INSTR_ERROR ? DS_Error : DS_Warning));
}

template <typename Range> static std::vector<const char *> collect_c_strings(Range &&texts)
{
    std::vector<const char *> pointers;
    for (const std::string &text : texts)
        pointers.push_back(text.c_str());
    pointers.push_back(nullptr);
    return pointers;
}

namespace
{
struct Instrumentor : PassInfoMixin<Instrumentor> {
    bool automatic, early;
    unsigned optimization_level;

    Instrumentor(bool is_automatic, bool is_early, unsigned level = 0)
        : automatic(is_automatic), early(is_early), optimization_level(level)
    {
    }

    static bool isRequired()
    {
        return true;
    }

    PreservedAnalyses run(Module &module, ModuleAnalysisManager &)
    {
        auto paths = collect_c_strings(concat<const std::string>(config_files, config_file));
        auto plugins = collect_c_strings(verifier_plugins);
        auto symbols = collect_c_strings(runtime_functions);
        auto patterns = collect_c_strings(kept_functions);
        plugin_request request = {paths.data(),
                                  plugins.data(),
                                  symbols.data(),
                                  patterns.data(),
                                  paths_file.c_str(),
                                  write_file.c_str(),
                                  trace,
                                  strict,
                                  scan_runtime,
                                  automatic,
                                  early,
                                  enable == cl::BOU_TRUE,
                                  enable == cl::BOU_FALSE || named_in_pipeline,
                                  optimization_level,
                                  {report_diagnostic, &module.getContext()}};
        return plugin_run(wrap(&module), &request) ? PreservedAnalyses::none()
                                                   : PreservedAnalyses::all();
    }
};
} // namespace

static void register_passes(PassBuilder &builder)
{
    if (auto *callbacks = builder.getPassInstrumentationCallbacks())
        callbacks->registerShouldRunOptionalPassCallback([](StringRef name, const auto &) {
            return plugin_should_run_pass(name.data(), name.size());
        });
    builder.registerPipelineStartEPCallback(
        [](ModulePassManager &passes, auto...) { passes.addPass(Instrumentor(true, true)); });
    builder.registerOptimizerLastEPCallback(
        [](ModulePassManager &passes, OptimizationLevel level, auto...) {
            passes.addPass(Instrumentor(true, false, level.getSpeedupLevel()));
        });
    builder.registerPipelineParsingCallback([](StringRef name, ModulePassManager &passes, auto) {
        if (name != "instrumentor")
            return false;
        named_in_pipeline = true;
        passes.addPass(Instrumentor(false, false));
        return true;
    });
}

extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo()
{
    return {LLVM_PLUGIN_API_VERSION, "instr", INSTR_VERSION, register_passes};
}

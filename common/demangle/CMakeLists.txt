# LLVM's demangler is a set of headers and a small static library, and needs no libLLVM.
find_program(INSTR_LLVM_CONFIG llvm-config-${INSTR_LLVM_VERSION} REQUIRED)
foreach(option includedir libdir)
  execute_process(COMMAND ${INSTR_LLVM_CONFIG} --${option} OUTPUT_VARIABLE llvm_${option}
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

add_library(instr_llvm_demangler STATIC llvm_demangler.cpp)
set_target_properties(instr_llvm_demangler PROPERTIES NO_SANITIZER_RUNTIME ON CXX_VISIBILITY_PRESET hidden)
target_compile_options(instr_llvm_demangler PRIVATE -fno-rtti -fno-exceptions -fno-sanitize=all -g0)
target_include_directories(instr_llvm_demangler SYSTEM PRIVATE ${llvm_includedir})
target_link_libraries(instr_llvm_demangler PRIVATE ${llvm_libdir}/libLLVMDemangle.a)

# The clang plugin links this too, so it must not need a sanitizer runtime.
add_library(instr_demangle STATIC demangle.c function_match.c itanium.c rust.c)
set_target_properties(instr_demangle PROPERTIES NO_SANITIZER_RUNTIME ON)
target_link_libraries(instr_demangle PRIVATE instr_llvm_demangler PkgConfig::GLIB)

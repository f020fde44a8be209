add_library(instr_cc_objects OBJECT
  clang_arguments.c configs.c fingerprint.c flags.c instrumentor_options.c
  options.c response_files.c runtime_scan.c static_allocator.c wrappers.c)
target_link_libraries(instr_cc_objects PUBLIC instr_common instr_json_file)

# A separate directory: the prefix's would expose all of /usr/include to a cross or -nostdinc build.
set(headers ${PROJECT_BINARY_DIR}/lib/instr/include)
configure_file(${PROJECT_SOURCE_DIR}/rtclient/include/instr.h ${headers}/instr.h COPYONLY)
# -frewrite-includes copies this text into its output, which is then compiled without the macro.
file(CONFIGURE OUTPUT ${headers}/instr_fingerprint.h
  CONTENT "#ifdef __INSTR_FINGERPRINT__\n#line 1 __INSTR_FINGERPRINT__\n#endif\n")

# What GCC prints when it is given the flags of instr-cc (flags.c).
configure_file(gcc.specs.in ${PROJECT_BINARY_DIR}/lib/instr/gcc/specs @ONLY)

function(add_compiler_driver name clang main)
  add_executable(${name} default_clang.c ${main})
  target_compile_definitions(${name} PRIVATE INSTR_CLANG="${clang}")
  target_link_libraries(${name} PRIVATE instr_cc_objects)
  add_dependencies(${name} instr_plugin instr_presets instr_shared instr_static instr_stubs)
endfunction()

add_compiler_driver(instr-cc clang-${INSTR_LLVM_VERSION} main.c)
add_compiler_driver(instr-c++ clang++-${INSTR_LLVM_VERSION} main.c)
add_compiler_driver(instr-clang-scan-deps clang++-${INSTR_LLVM_VERSION} scan_deps.c)
target_compile_definitions(instr-clang-scan-deps PRIVATE
  INSTR_SCANNER="clang-scan-deps-${INSTR_LLVM_VERSION}")

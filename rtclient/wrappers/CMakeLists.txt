# libinstr_NAME, from NAME.c, NAME.textproto and further sources, which presets link by "trace_libraries".
function(instr_add_wrapper_library name)
  add_library(instr_${name} SHARED ${name}.c redirect.c ${ARGN})
  instr_embed_site_table(${name}.c ${name})
  target_compile_options(instr_${name} PRIVATE -fno-builtin)
  target_link_libraries(instr_${name} PRIVATE instr_shared)
  # -Bsymbolic-functions: the address of a wrapper is its own even if libc is loaded first.
  target_link_options(instr_${name} PRIVATE LINKER:-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions)
  add_library(instr_${name}_static STATIC no_wrappers.c)
  set_target_properties(instr_${name} instr_${name}_static PROPERTIES
    OUTPUT_NAME instr_${name} NO_SANITIZER_RUNTIME ON INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  install(TARGETS instr_${name} DESTINATION lib COMPONENT runtime)
  install(TARGETS instr_${name}_static DESTINATION lib COMPONENT compiler)
endfunction()

instr_add_wrapper_library(heap heap_ownership.c)
instr_add_wrapper_library(locks)

add_library(instr_heap_thunks STATIC heap_operator_thunks.c heap_thunks.c)
set_target_properties(instr_heap_thunks PROPERTIES
  NO_SANITIZER_RUNTIME ON ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS instr_heap_thunks DESTINATION lib COMPONENT compiler)

# A plugin of its own, because it needs clang's symbols, which opt and instr-opt do not have.
instr_add_llvm_wrapper(instr_frontend_shim shim.cpp)
set_target_properties(instr_frontend_shim PROPERTIES CXX_VISIBILITY_PRESET hidden)

# The clang that loads it defines its undefined symbols.
add_library(instr_frontend MODULE template_size.c $<TARGET_OBJECTS:instr_frontend_shim>)
set_target_properties(instr_frontend PROPERTIES NO_SANITIZER_RUNTIME ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/instr)
install(TARGETS instr_frontend DESTINATION lib/instr COMPONENT compiler)
add_dependencies(instr_plugin instr_frontend)

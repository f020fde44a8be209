instr_add_llvm_wrapper(instr_plugin_entry_point entry_point.cpp)

# The plugin of clang and opt, which is also the library behind the headers in include/.
get_property(layer_objects GLOBAL PROPERTY INSTR_PLUGIN_OBJECTS)
add_library(instr_plugin SHARED host_check.c plugin.c ${layer_objects} $<TARGET_OBJECTS:instr_shim>
  $<TARGET_OBJECTS:instr_plugin_entry_point>)
set_target_properties(instr_plugin PROPERTIES NO_SANITIZER_RUNTIME ON OUTPUT_NAME instr_pass
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/instr
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(instr_plugin PUBLIC instr_llvm PRIVATE instr_demangle instr_sites_proto PkgConfig::JSONC)
target_link_options(instr_plugin PRIVATE LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

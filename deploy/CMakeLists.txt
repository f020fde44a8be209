# The install rules. A component is a Debian package. Programs find their files
# relative to themselves, so the directories under the prefix are fixed.
add_subdirectory(cmake)
add_subdirectory(systemd)
add_subdirectory(usage)

# Installs the programs in ARGN, and defines the target COMPONENT_component, which builds what `component` installs.
function(instr_install_programs component)
  add_custom_target(${component}_component)
  install(TARGETS ${ARGN} DESTINATION bin COMPONENT ${component})
  foreach(program ${ARGN})
    instr_install_usage(${program} ${component})
    add_dependencies(${component}_component ${program}_usage)
  endforeach()
endfunction()

install(TARGETS instr_shared LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT compiler)

instr_install_programs(daemon instrd instr-ctl)
install(FILES ../configs/instrd.json DESTINATION share/doc/instr COMPONENT daemon)

instr_install_programs(cli instr-query)
add_dependencies(cli_component instr_sqlite)
# The layout of the source tree is kept, so that the README's links to docs/ work.
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/instr COMPONENT cli)
install(DIRECTORY ../docs DESTINATION share/doc/instr COMPONENT cli)

instr_install_programs(compiler instr-cc instr-c++ instr-clang-scan-deps instr-opt)
get_directory_property(runtime_targets DIRECTORY ../rtclient BUILDSYSTEM_TARGETS)
add_dependencies(compiler_component ${runtime_targets})
set_target_properties(instr_plugin instr-opt PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS instr_plugin DESTINATION lib/instr COMPONENT compiler)
install(TARGETS instr_static instr_stubs DESTINATION lib COMPONENT compiler)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/instr/include ${PROJECT_BINARY_DIR}/lib/instr/gcc
  DESTINATION lib/instr COMPONENT compiler)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/instr/configs DESTINATION share/instr COMPONENT compiler)
install(DIRECTORY ../pass/include/ ../rtclient/include/ DESTINATION include COMPONENT compiler)

get_target_property(llvm_include instr_llvm INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
get_directory_property(llvm_library DIRECTORY ../pass DEFINITION llvm_libfiles)
foreach(name instr instr-pass)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig COMPONENT compiler)
endforeach()

include(licenses.cmake)
include(debian/packages.cmake)

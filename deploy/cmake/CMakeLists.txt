# The package is generated inside the build tree, so that find_package accepts that as a prefix too.
set(package_directory ${PROJECT_BINARY_DIR}/lib/cmake/instr)
include(CMakePackageConfigHelpers)
configure_file(instr-config.cmake.in ${package_directory}/instr-config.cmake @ONLY)
write_basic_package_version_file(${package_directory}/instr-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${package_directory} DESTINATION lib/cmake COMPONENT compiler)

# Installs the licence of third-party code that is linked into `component`. docs/install.md lists that code.
function(instr_install_license component name file)
  install(FILES ${file} RENAME ${name} DESTINATION share/doc/instr-${component}/licenses
    COMPONENT ${component} ${ARGN})
endfunction()

set(lock_file ${PROJECT_SOURCE_DIR}/cli/report/package-lock.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lock_file})
file(READ ${lock_file} text)
string(REGEX MATCHALL "node_modules/[^\"]+" directories "${text}")
foreach(directory ${directories})
  cmake_path(GET directory FILENAME name)
  instr_install_license(cli ${name} ${PROJECT_BINARY_DIR}/cli/report/${directory}/LICENSE)
endforeach()

# For a statically linked library from the Debian `package`, in each component of ARGN. Other distributions
# keep licences elsewhere, so the file is optional.
function(instr_install_system_license name package)
  foreach(component ${ARGN})
    instr_install_license(${component} ${name} /usr/share/doc/${package}/copyright OPTIONAL)
  endforeach()
endfunction()

instr_install_system_license(protobuf-c libprotobuf-c-dev runtime compiler)
instr_install_system_license(llvm llvm-${INSTR_LLVM_VERSION}-dev daemon cli compiler)
instr_install_system_license(xxhash libxxhash-dev compiler)

# `cpack` makes one Debian package of each component.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler-driven tracing for C and C++")
set(CPACK_PACKAGE_CONTACT "The builder of this package <root@localhost>" CACHE STRING
  "The Maintainer field of the Debian packages")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/before_packing.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The libraries that a traced program loads.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)

set(CPACK_DEBIAN_DAEMON_DESCRIPTION "The collector instrd, its systemd units, and instr-ctl.")
set(CPACK_DEBIAN_DAEMON_PACKAGE_RECOMMENDS "instr-runtime, instr-cli")
set(CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/postinst)

set(CPACK_DEBIAN_CLI_DESCRIPTION "instr-query, the SQLite extension, and the manual.")

set(CPACK_DEBIAN_COMPILER_DESCRIPTION
  "instr-cc, instr-c++, instr-opt, the clang plugin, presets and headers.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS
  "clang-${INSTR_LLVM_VERSION}, libllvm${INSTR_LLVM_VERSION}, instr-runtime (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS "instr-daemon, instr-cli")
set(CPACK_DEBIAN_COMPILER_PACKAGE_SUGGESTS "llvm-${INSTR_LLVM_VERSION}-dev")

include(CPack)

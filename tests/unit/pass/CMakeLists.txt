find_program(INSTR_CSMITH csmith REQUIRED)
find_path(INSTR_CSMITH_INCLUDE csmith.h PATH_SUFFIXES csmith REQUIRED)
find_program(INSTR_OPT opt-${INSTR_LLVM_VERSION} REQUIRED)

add_library(pass_test_support STATIC support.c)
target_link_libraries(pass_test_support PUBLIC instr_pass PkgConfig::CMOCKA)
target_compile_definitions(pass_test_support PUBLIC
  CLANG="${INSTR_CLANG}" OPT="${INSTR_OPT}" CSMITH="${INSTR_CSMITH}"
  CSMITH_INCLUDE="${INSTR_CSMITH_INCLUDE}" PROGRAMS="${PROJECT_SOURCE_DIR}/tests/programs")

foreach(name api config dry_run filter gep knowledge registry retain sandbox verifier)
  instr_add_unit_test(test_${name} pass_test_support)
endforeach()
# LLVM 19's builder repeats what the entry block has stated, so it is no oracle for ours.
if(INSTR_LLVM_VERSION EQUAL 19)
  set_tests_properties(test_retain PROPERTIES DISABLED ON)
endif()

# Like a user's plugin, it links nothing and finds LLVM in its host.
add_library(sample_plugin MODULE ${PROJECT_SOURCE_DIR}/docs/examples/verifier_plugin.c)
target_include_directories(sample_plugin SYSTEM PRIVATE
  $<TARGET_PROPERTY:instr_llvm,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(sample_plugin PROPERTIES
  NO_SANITIZER_RUNTIME ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(test_verifier sample_plugin)
target_compile_definitions(test_verifier PRIVATE SAMPLE_PLUGIN="$<TARGET_FILE:sample_plugin>")

# ThreadSanitizer cannot share a program with AddressSanitizer, so the plain build runs it.
# The test packages hold its runtime for LLVM 22 only.
if(NOT INSTR_SANITIZE AND INSTR_LLVM_VERSION EQUAL 22)
  file(GLOB verifier_sources ${PROJECT_SOURCE_DIR}/pass/verifier/*.c)
  target_sources(test_verifier PRIVATE ${verifier_sources})
  target_compile_options(test_verifier PRIVATE -fsanitize=thread)
  target_link_options(test_verifier PRIVATE -fsanitize=thread)
  set_tests_properties(test_verifier PROPERTIES ENVIRONMENT G_SLICE=always-malloc)
endif()

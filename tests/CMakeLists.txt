pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# The interpreter that sees the distribution's pytest.
find_program(INSTR_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A cmocka program, NAME.c of the calling directory, linked with the libraries in ARGN.
function(instr_add_unit_test name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endfunction()

# instr_add_fuzzer(NAME RUNS COUNT [SEEDS GLOB...] LIBRARIES TARGET...)
# A libFuzzer program from NAME.c, with the dictionary NAME.dict if that exists. Its seeds are
# corpus/NAME/* and SEEDS. As a test it runs COUNT inputs; tests/bench/fuzz reads NAME.options.
function(instr_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" RUNS "SEEDS;LIBRARIES")
  if(NOT (INSTR_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL Clang))
    # Compiled but not linked, so that warnings and lint cover it.
    add_library(${name} OBJECT ${name}.c)
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
    return()
  endif()
  add_executable(${name} ${name}.c)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})

  file(GLOB seeds CONFIGURE_DEPENDS corpus/${name}/* ${arg_SEEDS})
  if(NOT seeds)
    message(FATAL_ERROR "${name} has no seed: add a file to ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name}")
  endif()
  list(JOIN seeds , seed_list)
  set(options -max_len=8192 -seed_inputs=${seed_list})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
    list(APPEND options -dict=${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
  endif()
  list(JOIN options "\n" option_lines)
  file(WRITE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}.options "${option_lines}\n")

  add_test(NAME ${name} COMMAND ${name} ${options} -seed=1 -runs=${arg_RUNS})
  # The expression is libFuzzer's message for a program with no coverage feedback.
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 FAIL_REGULAR_EXPRESSION "no interesting inputs")
endfunction()

add_subdirectory(browser)

file(GLOB list_files CONFIGURE_DEPENDS unit/*/CMakeLists.txt fuzz/*/CMakeLists.txt)
foreach(list_file ${list_files})
  cmake_path(GET list_file PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()

file(GLOB suites CONFIGURE_DEPENDS e2e/test_*.py)
foreach(suite ${suites})
  cmake_path(GET suite STEM name)
  add_test(NAME e2e_${name} COMMAND ${INSTR_PYTHON} -B -m pytest -q -p no:cacheprovider ${suite})
  set_tests_properties(e2e_${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT
    "INSTR_BUILD=${PROJECT_BINARY_DIR};INSTR_LLVM_VERSION=${INSTR_LLVM_VERSION}")
endforeach()

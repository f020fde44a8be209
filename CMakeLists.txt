cmake_minimum_required(VERSION 4.4)

set(INSTR_LLVM_VERSION 22 CACHE STRING "Major version of the LLVM to build the pass for (19 or 22)")
set(INSTR_WRAPPER_BUILD "" CACHE PATH "A finished build of the same sources, whose C++ wrappers of LLVM are reused")
option(INSTR_WERROR "Treat compiler and linker warnings as errors" OFF)
option(INSTR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(INSTR_FUZZ "With INSTR_SANITIZE and clang: trace comparisons too, for long fuzzing runs" OFF)
option(INSTR_RUNTIME_ONLY "Build only the libraries that traced programs link, as for another target" OFF)
option(INSTR_TESTS "Build the tests" OFF)

set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type")

project(instr VERSION 0.1.0 LANGUAGES C)

# For CC=clang-N with no CXX, CMake would choose Debian's unversioned clang++, which is older.
if(CMAKE_C_COMPILER_ID STREQUAL Clang AND NOT DEFINED ENV{CXX})
  string(REGEX MATCH "^[0-9]+" clang_version ${CMAKE_C_COMPILER_VERSION})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-${clang_version} clang++ REQUIRED)
endif()
enable_language(CXX)

set(minimum_version_GNU 16)
set(minimum_version_Clang 19)
foreach(language C CXX)
  set(compiler "${CMAKE_${language}_COMPILER_ID} ${CMAKE_${language}_COMPILER_VERSION}")
  set(minimum_version ${minimum_version_${CMAKE_${language}_COMPILER_ID}})
  if(NOT minimum_version OR CMAKE_${language}_COMPILER_VERSION VERSION_LESS minimum_version)
    message(FATAL_ERROR "The ${language} compiler ${CMAKE_${language}_COMPILER} is ${compiler}; instr "
      "needs at least GCC 16 or clang 19. Configure a new build directory with CC and CXX set, as in "
      "CC=clang-${INSTR_LLVM_VERSION} CXX=clang++-${INSTR_LLVM_VERSION}.")
  endif()
endforeach()
if(INSTR_FUZZ AND NOT (INSTR_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL Clang))
  message(FATAL_ERROR "INSTR_FUZZ needs -DINSTR_SANITIZE=ON and CC=clang-${INSTR_LLVM_VERSION}.")
endif()

# Compiles the record stubs, whose preserve_most calling convention GCC lacks, and the tests' programs.
find_program(INSTR_CLANG clang-${INSTR_LLVM_VERSION} REQUIRED)

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${INSTR_WERROR})
set(CMAKE_LINK_WARNING_AS_ERROR ${INSTR_WERROR})
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree is laid out like an install prefix, so programs find their files by the same relative paths.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cli)

add_compile_options(-Wall -Wextra -Wshadow)
add_compile_definitions(_GNU_SOURCE INSTR_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

# Targets with the NO_SANITIZER_RUNTIME property are linked into users' programs, and must suit those programs' flags:
# - The linker drops a control-flow protection mark unless every input object has it.
# - x18 holds the shadow call stack pointer of -fsanitize=shadow-call-stack.
# - Valgrind 3.19 aborts on clang's DWARF 5.
set(no_sanitizer_runtime $<BOOL:$<TARGET_PROPERTY:NO_SANITIZER_RUNTIME>>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options("$<${no_sanitizer_runtime}:-mbranch-protection=standard;-ffixed-x18>")
else()
  add_compile_options($<${no_sanitizer_runtime}:-fcf-protection=full>)
endif()
add_compile_options($<$<AND:${no_sanitizer_runtime},$<C_COMPILER_ID:Clang>>:-fdebug-default-version=4>)

# NO_SANITIZER_RUNTIME targets load into programs that have no sanitizer runtime, so they only trap.
if(INSTR_SANITIZE)
  set(sanitizers -fsanitize=address$<COMMA>undefined)
  add_compile_options("$<IF:${no_sanitizer_runtime},-fsanitize=undefined;-fsanitize-trap=all,${sanitizers}>"
    -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options($<$<NOT:${no_sanitizer_runtime}>:${sanitizers}>)

  # Coverage feedback for libFuzzer. Edge counters are cheap; comparison tracing would slow all other tests.
  if(INSTR_FUZZ)
    add_compile_options($<$<NOT:${no_sanitizer_runtime}>:-fsanitize=fuzzer-no-link>)
  elseif(CMAKE_C_COMPILER_ID STREQUAL Clang)
    add_compile_options(
      $<$<NOT:${no_sanitizer_runtime}>:-fsanitize-coverage=inline-8bit-counters$<COMMA>pc-table>)
  endif()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(PROTOBUFC REQUIRED IMPORTED_TARGET libprotobuf-c)
add_subdirectory(proto)
add_subdirectory(rtclient)
if(INSTR_RUNTIME_ONLY)
  return()
endif()

pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.74)
pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

foreach(directory common common/demangle schema collectord pass pass/frontend configs cli deploy)
  add_subdirectory(${directory})
endforeach()

if(INSTR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

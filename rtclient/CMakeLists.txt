find_library(PROTOBUFC_ARCHIVE libprotobuf-c.a REQUIRED)

# Optimized in every build type: this is the cost of an event. External calls are bound at load time,
# because lazy binding needs kilobytes of a stack that may be small. Loops and assignments must not
# become calls of memcpy, memset or strlen, which the program may define and instrument.
set(runtime_options -O2 -fno-lto -fno-builtin-memcpy -fno-plt -fno-stack-protector -ftls-model=initial-exec)
add_compile_options(${runtime_options} "$<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns;-finline-stringops>")

# Code compiled with -mstack-alignment=8 calls in with a stack that is not 16-byte aligned.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mstackrealign)
endif()

# A layer of libinstr, as the object library instr_runtime_NAME.
function(instr_add_runtime_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;DEPENDS")
  add_library(instr_runtime_${name} OBJECT ${layer_SOURCES})
  set_target_properties(instr_runtime_${name} PROPERTIES NO_SANITIZER_RUNTIME ON)
  target_link_libraries(instr_runtime_${name} PUBLIC ${layer_DEPENDS})
endfunction()

# Each layer uses only those before it.
foreach(layer base transport core)
  add_subdirectory(${layer})
  list(APPEND layer_targets instr_runtime_${layer})
  list(APPEND layer_objects $<TARGET_OBJECTS:instr_runtime_${layer}>)
endforeach()

# Both libraries are made from one relocatable object in which only the exported symbols are global, so
# that its copy of protobuf-c cannot clash with a program's.
set(runtime ${CMAKE_CURRENT_BINARY_DIR}/runtime.o)
add_custom_command(
  OUTPUT ${runtime}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${runtime} ${layer_objects}
          $<TARGET_FILE:instr_wire_proto> ${PROTOBUFC_ARCHIVE}
          $<$<BOOL:${CMAKE_C_COMPILER_TARGET}>:--target=${CMAKE_C_COMPILER_TARGET}>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --localize-symbol=protobuf_c_* ${runtime}
  DEPENDS ${layer_targets} ${layer_objects} instr_wire_proto
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(instr_runtime_object DEPENDS ${runtime})

add_library(instr_shared SHARED ${runtime})
target_link_options(instr_shared PRIVATE LINKER:-z,now,-z,nodelete,-z,defs)
add_library(instr_static STATIC ${runtime})
foreach(library instr_shared instr_static)
  add_dependencies(${library} instr_runtime_object)
  set_target_properties(${library} PROPERTIES
    OUTPUT_NAME instr LINKER_LANGUAGE C NO_SANITIZER_RUNTIME ON ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
set_target_properties(instr_shared PROPERTIES SOVERSION 2)

configure_file(include/instr.h ${PROJECT_BINARY_DIR}/include/instr.h COPYONLY)

# These call libinstr, and not each other.
add_subdirectory(stubs)
add_subdirectory(wrappers)

# Everything that traced programs link.
add_custom_target(instr_runtime_libraries)
get_directory_property(wrapper_targets DIRECTORY wrappers BUILDSYSTEM_TARGETS)
add_dependencies(instr_runtime_libraries instr_shared instr_static instr_stubs ${wrapper_targets})

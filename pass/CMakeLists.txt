find_program(INSTR_LLVM_CONFIG llvm-config-${INSTR_LLVM_VERSION} REQUIRED)
foreach(fact includedir libfiles)
  execute_process(COMMAND ${INSTR_LLVM_CONFIG} --link-shared --${fact} OUTPUT_VARIABLE llvm_${fact}
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

# What any user of LLVM-C and of the headers in include/ needs.
add_library(instr_llvm INTERFACE)
target_include_directories(instr_llvm SYSTEM INTERFACE ${llvm_includedir})
target_include_directories(instr_llvm INTERFACE include)
target_link_libraries(instr_llvm INTERFACE ${llvm_libfiles} PkgConfig::GLIB)

# Defines an object library for a C++ wrapper of LLVM or clang. A wrapper is slow to compile and is never
# sanitized, so one copy serves all targets, and also the builds that name this one in INSTR_WRAPPER_BUILD.
function(instr_add_llvm_wrapper target source)
  set(export_file wrappers/llvm-${INSTR_LLVM_VERSION}/${target}.cmake)
  if(INSTR_WRAPPER_BUILD)
    configure_file(${INSTR_WRAPPER_BUILD}/${export_file} ${PROJECT_BINARY_DIR}/${export_file} COPYONLY)
    include(${PROJECT_BINARY_DIR}/${export_file})
    set_target_properties(${target} PROPERTIES IMPORTED_GLOBAL ON)
    return()
  endif()
  add_library(${target} OBJECT ${source})
  set_target_properties(${target} PROPERTIES NO_SANITIZER_RUNTIME ON)
  target_compile_options(${target} PRIVATE -fno-rtti -fno-exceptions -fno-sanitize=all -g0)
  target_link_libraries(${target} PRIVATE $<BUILD_LOCAL_INTERFACE:instr_llvm>)
  export(TARGETS ${target} FILE ${PROJECT_BINARY_DIR}/${export_file})
endfunction()

# Defines the library instr_pass_NAME, which links the lower LAYERS and other LIBRARIES, and adds
# its objects to the plugin. clang has no sanitizer runtime, so in a sanitized build the plugin
# gets the objects of a second copy.
function(instr_add_pass_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;LAYERS;LIBRARIES")
  list(TRANSFORM layer_LAYERS PREPEND instr_pass_)
  set(targets instr_pass_${name})
  if(INSTR_SANITIZE)
    list(APPEND targets instr_pass_${name}_unsanitized)
  endif()
  foreach(target IN LISTS targets)
    add_library(${target} STATIC ${layer_SOURCES})
    set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET default)
    target_link_libraries(${target} PUBLIC ${layer_LAYERS} ${layer_LIBRARIES})
  endforeach()
  list(GET targets -1 plugin_target)
  if(INSTR_SANITIZE)
    set_target_properties(${plugin_target} PROPERTIES NO_SANITIZER_RUNTIME ON EXPORT_COMPILE_COMMANDS OFF)
  endif()
  set_property(GLOBAL APPEND PROPERTY INSTR_PLUGIN_OBJECTS $<TARGET_OBJECTS:${plugin_target}>)
endfunction()

# Each layer uses only those before it.
foreach(layer support llvm sandbox knowledge verifier context opportunities config core
    sinks/hooks sinks/trace driver plugin opt)
  add_subdirectory(${layer})
endforeach()

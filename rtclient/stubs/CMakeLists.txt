# clang compiles the stubs whatever the project's compiler is, so the flags that the top-level list gives
# to NO_SANITIZER_RUNTIME targets are repeated here.
set(flags -std=gnu23 -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} -Wall -Wextra -Wshadow -fPIC -fvisibility=hidden
  ${runtime_options}
  $<$<CONFIG:Debug,RelWithDebInfo>:-gdwarf-4>
  $<$<BOOL:${INSTR_WERROR}>:-Werror>
  "$<$<BOOL:${INSTR_SANITIZE}>:-fsanitize=undefined$<SEMICOLON>-fsanitize-trap=all>"
  $<$<BOOL:${CMAKE_CROSSCOMPILING}>:--target=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu>
  $<$<BOOL:${CMAKE_SYSROOT}>:--sysroot=${CMAKE_SYSROOT}>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND flags -mbranch-protection=standard -ffixed-x18)
else()
  # The stubs assume only 8-byte stack alignment, which keeps their fast paths free of realignment.
  list(APPEND flags -fcf-protection=full -mstack-alignment=8)
endif()

# instr-cc names one symbol of each of these files, to extract them all from the archive. It names
# that of static_startup only for a static executable.
foreach(name groups kept_frames resolver static_startup stubs)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${INSTR_CLANG} ${flags} -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c -o ${object}
    DEPENDS ${name}.c
    DEPFILE ${object}.d
    COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND objects ${object})
endforeach()
add_library(instr_stubs STATIC ${objects})
set_target_properties(instr_stubs PROPERTIES LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

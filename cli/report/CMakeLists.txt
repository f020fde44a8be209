find_program(NPM npm REQUIRED)

# Installs what the calling directory's package-lock.json names into its build directory. INSTALLED is set to a
# file that depends on that.
function(instr_install_npm_packages installed)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/node_modules/.package-lock.json)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/package.json
            ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json .
    COMMAND ${NPM} ci --engine-strict --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
    DEPENDS package.json package-lock.json
    VERBATIM)
  set(${installed} ${stamp} PARENT_SCOPE)
endfunction()

instr_install_npm_packages(installed)
set(libraries ${CMAKE_CURRENT_BINARY_DIR}/libraries.js)
add_custom_command(
  OUTPUT ${libraries}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${libraries} -P ${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake
  DEPENDS ${installed} bundle.cmake
  VERBATIM)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
add_library(instr_report_page STATIC page.c ${libraries})
set_source_files_properties(page.c PROPERTIES
  OBJECT_DEPENDS "${libraries};${page}/page.css;${page}/page.js;${page}/views.js"
  COMPILE_OPTIONS --embed-dir=${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(instr_report_page PUBLIC instr_output)

add_library(instr_report STATIC activity.c flame.c heap.c latencies.c rows.c sections.c)
target_link_libraries(instr_report PUBLIC instr_framework instr_report_page)

# A table is a file in tables/ and a row in tables.c.
file(GLOB tables CONFIGURE_DEPENDS tables/*.c)
set(sources ${tables} database.c plan.c run_index.c tables.c virtual_table.c)

add_library(instr_sql STATIC ${sources})
target_link_libraries(instr_sql PUBLIC instr_analysis instr_fields)

# The extension's own copy of the code that calls SQLite: see schema/CMakeLists.txt.
add_library(instr_sql_hosted OBJECT ${sources})
set_target_properties(instr_sql_hosted PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(instr_sql_hosted PRIVATE
  -ffunction-sections -include ${CMAKE_CURRENT_SOURCE_DIR}/host.h)
target_link_libraries(instr_sql_hosted PUBLIC instr_analysis instr_fields PRIVATE instr_sqlite_callers)

add_library(instr_sqlite MODULE extension.c)
set_target_properties(instr_sqlite PROPERTIES PREFIX "")
target_link_libraries(instr_sqlite PRIVATE instr_sql_hosted)
# GLib cannot be unloaded.
target_link_options(instr_sqlite PRIVATE
  LINKER:--as-needed,--gc-sections,--exclude-libs,ALL,-z,nodelete)
install(TARGETS instr_sqlite LIBRARY DESTINATION lib)

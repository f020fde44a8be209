# A command is a file in this directory and a row in main.c.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(instr-query ${sources})
target_link_libraries(instr-query PRIVATE instr_export instr_framework instr_report instr_sql)
add_dependencies(instr-query instr-push)

add_executable(instr-opt growth.c main.c prompt.c reference.c schema.c sites.c wizard.c)
target_link_libraries(instr-opt PRIVATE instr_pass instr_common)
add_dependencies(instr-opt instr_presets)

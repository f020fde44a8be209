add_library(instr_ctl STATIC daemon_client.c process_commands.c status.c store_commands.c)
target_link_libraries(instr_ctl PUBLIC instr_output instr_reader PRIVATE instr_wire_proto)

add_executable(instr-ctl main.c)
target_link_libraries(instr-ctl PRIVATE instr_ctl)

add_library(instr_collector_server STATIC client.c control.c listener.c server.c)
target_link_libraries(instr_collector_server PUBLIC instr_collector_session PkgConfig::UV)

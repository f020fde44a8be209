add_library(instr_collector_base STATIC alarm.c clock.c file_identity.c log.c record_costs.c)
target_link_libraries(instr_collector_base PUBLIC instr_common)

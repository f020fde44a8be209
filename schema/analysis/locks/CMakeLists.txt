add_library(instr_analysis_locks STATIC
  contention.c
  lock_names.c
  lock_stats.c
  lock_waits.c
  summarized_locks.c)
target_link_libraries(instr_analysis_locks PUBLIC instr_analysis_calls instr_analysis_memory)

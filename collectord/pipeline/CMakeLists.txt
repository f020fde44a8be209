add_library(instr_collector_pipeline STATIC
  backlog.c committer.c decode_queue.c disk_reserve.c flight_recorder.c housekeeping.c job.c
  live_rows.c pipeline.c store_monitor.c transaction.c workers.c)
target_link_libraries(instr_collector_pipeline
  PUBLIC instr_collector_base instr_collector_decode instr_store)

add_library(instr_collector_session STATIC
  accounting.c
  admission.c
  collector.c
  connection.c
  counters.c
  exit_status.c
  heap_summaries.c
  idle_threads.c
  lifecycle.c
  mapping.c
  mode_control.c
  mode_decisions.c
  mode_table.c
  modules.c
  position_sampler.c
  process.c
  recording_rules.c
  runs.c
  services.c
  snapshot_triggers.c
  sweep.c
  threads.c
  unwritten_processes.c
  usage_meter.c)
target_link_libraries(instr_collector_session
  PUBLIC instr_collector_heap instr_collector_pipeline instr_collector_policy instr_wire_proto PRIVATE PkgConfig::UV)

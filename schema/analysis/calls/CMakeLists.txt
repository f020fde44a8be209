add_library(instr_analysis_calls STATIC
  annotation_totals.c
  annotations.c
  call_cause.c
  call_comparison.c
  call_ends.c
  call_log.c
  call_profile.c
  call_tree.c
  estimates.c
  final_events.c
  final_state.c
  function_diff.c
  grouped_totals.c
  hot_functions.c
  idle_time.c
  latency_bins.c
  mode_changes.c
  profile_scan.c
  spans.c
  tail_causes.c
  wait_kinds.c)
target_link_libraries(instr_analysis_calls PUBLIC instr_analysis_base)

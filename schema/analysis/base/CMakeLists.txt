add_library(instr_analysis_base STATIC
  build_configs.c
  events.c
  function_patterns.c
  scope.c
  source_paths.c
  stacks.c
  time_steps.c)
target_link_libraries(instr_analysis_base PUBLIC instr_reader)

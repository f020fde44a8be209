add_library(instr_analysis_counts STATIC
  flops.c
  line_counts.c
  site_counts.c
  site_groups.c
  violations.c)
target_link_libraries(instr_analysis_counts PUBLIC instr_analysis_base)

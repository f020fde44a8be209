# Analyses compute results from a selection, and know nothing of options or output formats.
# Each layer uses only those before it.
add_library(instr_analysis INTERFACE)
foreach(layer base calls counts memory locks)
  add_subdirectory(${layer})
  target_link_libraries(instr_analysis INTERFACE instr_analysis_${layer})
endforeach()

add_library(instr_collector_heap STATIC block_table.c heap_sites.c heap_tracker.c live_heap.c)
target_link_libraries(instr_collector_heap PUBLIC instr_analysis_memory)

instr_add_protobuf_library(instr_store_proto store.proto)
instr_add_protobuf_library(instr_heap_summary_proto heap_summary.proto)
instr_add_protobuf_library(instr_interval_summary_proto interval_summary.proto)

add_library(instr_format STATIC
  chunk.c
  chunk_builder.c
  chunk_folding.c
  chunk_profile.c
  chunk_states.c
  chunk_summary.c
  global_events.c
  heap_summary.c
  histogram.c
  interval_summary.c
  lock_summary.c
  module.c
  packing.c
  snapshot_record.c
  state_tracker.c
  summary.c
  summary_encoding.c
  thread_states.c
  time_estimator.c)
target_link_libraries(instr_format
  PUBLIC instr_common instr_demangle instr_sites_proto instr_store_proto PkgConfig::XXHASH m
  PRIVATE instr_heap_summary_proto instr_interval_summary_proto PkgConfig::ZSTD)

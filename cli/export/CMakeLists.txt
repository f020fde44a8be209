find_package(ZLIB REQUIRED)
instr_add_protobuf_library(instr_perfetto_proto perfetto.proto)
instr_add_protobuf_library(instr_pprof_proto pprof.proto)

add_library(instr_export STATIC
  annotation_tracks.c
  call_tracks.c
  chrome.c
  descriptor_store.c
  extract.c
  flame_graph.c
  heap_pprof.c
  lcov.c
  lock_tracks.c
  perfetto.c
  pprof.c
  spool.c
  state_track.c
  track_writer.c
  tracks.c
  trim.c)
target_link_libraries(instr_export
  PUBLIC instr_framework
  PRIVATE instr_perfetto_proto instr_pprof_proto ZLIB::ZLIB)

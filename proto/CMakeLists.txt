find_program(PROTOC_C protoc-c REQUIRED)

# Compiles FILE.proto of the calling directory; include the result as "DIRECTORY/FILE.pb-c.h".
function(instr_add_protobuf_library name proto)
  file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${proto})
  string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${PROJECT_BINARY_DIR}/generated/${relative})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(
    OUTPUT ${stem}.c ${stem}.h
    COMMAND ${PROTOC_C} -I${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR}/generated ${relative}
    DEPENDS ${proto}
    VERBATIM)
  add_library(${name} STATIC ${stem}.c)
  set_target_properties(${name} PROPERTIES NO_SANITIZER_RUNTIME ON)
  target_link_libraries(${name} INTERFACE PkgConfig::PROTOBUFC)
endfunction()

instr_add_protobuf_library(instr_sites_proto sites.proto)
instr_add_protobuf_library(instr_wire_proto wire.proto)
target_sources(instr_wire_proto PRIVATE endpoint.c)

# Packs NAME.textproto of the calling directory, a SiteTable, for SOURCE to `#embed "NAME.sites"`.
find_program(PROTOC protoc REQUIRED)
function(instr_embed_site_table source name)
  set(packed ${CMAKE_CURRENT_BINARY_DIR}/${name}.sites)
  add_custom_command(
    OUTPUT ${packed}
    COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR} --encode=instr.SiteTable proto/sites.proto
            < ${CMAKE_CURRENT_SOURCE_DIR}/${name}.textproto > ${packed}
    DEPENDS ${name}.textproto ${PROJECT_SOURCE_DIR}/proto/sites.proto)
  set_source_files_properties(${source} PROPERTIES
    OBJECT_DEPENDS ${packed}
    COMPILE_OPTIONS --embed-dir=${CMAKE_CURRENT_BINARY_DIR})
endfunction()

pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_executable(instrd daemon.c main.c options.c run.c socket_file.c)
target_link_libraries(instrd PRIVATE instr_collector_server instr_json_file PkgConfig::SYSTEMD)

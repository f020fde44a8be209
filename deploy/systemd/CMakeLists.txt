function(instr_install_units directory destination)
  install(DIRECTORY ${directory} DESTINATION ${destination} COMPONENT daemon FILES_MATCHING PATTERN instrd.*)
  install(DIRECTORY ${directory} DESTINATION ${destination} COMPONENT cli PATTERN instrd.* EXCLUDE)
endfunction()

instr_install_units(system lib/systemd)
# User units go under share, which systemd also searches in the prefix ~/.local.
instr_install_units(user share/systemd)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME instr.conf COMPONENT daemon)

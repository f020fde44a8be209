instr_install_npm_packages(installed)
add_custom_target(instr_browser_tools ALL DEPENDS ${installed})

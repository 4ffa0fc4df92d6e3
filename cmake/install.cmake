# What `cmake --install` writes. Each file finds the others by relative paths, so the prefix can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(NEAP_LUA)
  # Where LuaJIT looks under a prefix. LuaRocks takes a rock's lua/ and lib/ to these places in its tree.
  set(lua_folder ${CMAKE_INSTALL_DATADIR}/lua/5.1)
  set(binding_folder ${CMAKE_INSTALL_LIBDIR}/lua/5.1)
  file(RELATIVE_PATH to_lua ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/lua/5.1)
  file(RELATIVE_PATH to_binding ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/lua/5.1)
  if(NEAP_ROCK)
    set(lua_folder lua)
    set(binding_folder lib)
  endif()

  neap_add_program(neap_installed_program ${to_lua} ${to_binding})
  set_target_properties(neap_installed_program PROPERTIES
    OUTPUT_NAME neap EXPORT_NAME program RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/for_install)
  install(TARGETS neap_installed_program EXPORT neap)
  install(TARGETS neap_core DESTINATION ${binding_folder})
  install(DIRECTORY lua/neap DESTINATION ${lua_folder})
  install(DIRECTORY kernels/ DESTINATION ${binding_folder}/neap_home/packs PATTERN *.so EXCLUDE)
  install(TARGETS neap_builder DESTINATION ${binding_folder}/neap_home)
  if(NEAP_SERVE)
    install(TARGETS neap_serve DESTINATION ${binding_folder}/neap_home)
    install(DIRECTORY ${page_libraries} DESTINATION ${binding_folder}/neap_home)
  endif()
  install(FILES ${revision} ${font} DESTINATION ${binding_folder}/neap_home)
  install(FILES engine/include/neap/kernel.h engine/include/neap/kernel.rs engine/include/neap/compiled.h
    DESTINATION ${binding_folder}/neap_home/include/neap)
endif()
# A wheel has only the program and the Lua modules.
if(SKBUILD_PROJECT_NAME STREQUAL "neap")
  return()
endif()
if(NEAP_ROCK)
  install(FILES README.md CHANGELOG.md LICENSE DESTINATION .)
  return()
endif()

install(TARGETS ${host_libraries} neap_headers EXPORT neap INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY engine/include/neap TYPE INCLUDE PATTERN compiled.h EXCLUDE)
install(DIRECTORY docs samples DESTINATION ${CMAKE_INSTALL_DATADIR}/neap
  PATTERN *.so EXCLUDE PATTERN .gitignore EXCLUDE PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/neap)

install(EXPORT neap NAMESPACE neap:: FILE neapTargets.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/neap)
write_basic_package_version_file(for_install/neapConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/neapConfig.cmake ${PROJECT_BINARY_DIR}/for_install/neapConfigVersion.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/neap)

file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/neap.pc.in for_install/neap.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/for_install/neap.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# What `cpack` makes of the install: a .deb and a tarball, or for Windows a zip.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "the Neap authors")
set(CPACK_PACKAGE_VENDOR "the Neap authors")
set(CPACK_PACKAGE_FILE_NAME neap-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
if(WIN32)
  set(CPACK_GENERATOR ZIP)
  set(CPACK_PACKAGE_FILE_NAME neap-${PROJECT_VERSION}-windows-${CMAKE_SYSTEM_PROCESSOR})
endif()
set(CPACK_PACKAGE_DESCRIPTION "Data and systems are declared in Lua. A C core stores the data in columns, and
runs native kernels over them on every core, with the same result on any
number of threads.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_NEAP_LICENCES ${licences})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(control ${PROJECT_BINARY_DIR}/for_install)
file(CONFIGURE OUTPUT ${control}/triggers CONTENT "activate-noawait ldconfig\n")
file(CONFIGURE OUTPUT ${control}/shlibs
  CONTENT "libneap ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} neap (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/triggers ${control}/shlibs)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libzstd-dev, love")
if(NEAP_LUA)
  # dpkg-shlibdeps would take any LuaJIT, and doesn't see Lua libraries. Debian's builds of before
  # 2023 are 2.1.0~beta3, which sorts below 2.1.0.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libluajit2-5.1-2 (>= 2.1-20230119) | libluajit-5.1-2 (>= 2.1.0), lua-argparse, lua-cjson, lua-filesystem")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev | libc-dev, lua-busted")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++ | c++-compiler, rustc, gcc-mingw-w64-x86-64-posix, zip")
endif()
if(NEAP_LUA AND CMAKE_LIBRARY_ARCHITECTURE)
  set(CPACK_NEAP_BINDING ${binding_folder})
  set(CPACK_NEAP_DEBIAN_BINDING lib/${CMAKE_LIBRARY_ARCHITECTURE}/lua/5.1)
endif()
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/debian.cmake)
include(CPack)

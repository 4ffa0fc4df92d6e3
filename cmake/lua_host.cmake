# The Lua module neap_core, and the neap program, which finds it and lua/ beside itself.
pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
find_package(GIF 5 REQUIRED)

# A rolling release is versioned by its date. Older builds all say 2.1.0-beta3; of those, only the
# luajit2 branch, which Debian 12 ships from January 2023, is known to be recent enough.
find_file(LUAJIT_HEADER luajit.h PATHS ${LUAJIT_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)
file(STRINGS ${LUAJIT_HEADER} is_luajit2 REGEX "define OPENRESTY_LUAJIT")
if(NOT is_luajit2 AND LUAJIT_VERSION VERSION_LESS 2.1.1672531200)
  message(FATAL_ERROR "Neap needs a LuaJIT of 2023 or later: earlier ones can hang or give wrong "
    "answers in compiled code. On Debian 12, install luajit2 and libluajit2-5.1-dev.")
endif()

# lua/neap gives these headers to ffi.cdef, so that each declaration is written once.
file(GLOB bridge_headers CONFIGURE_DEPENDS engine/host/bridge_*.h)
set(headers engine/include/neap/kernel.h engine/include/neap/neap.h engine/host/bridge.h
  ${bridge_headers})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
foreach(header ${headers})
  file(READ ${header} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
  string(APPEND header_text "\"${escaped}\"\n")
endforeach()
file(CONFIGURE OUTPUT link_headers.c CONTENT "const char link_headers[] =\n@header_text@;\n" @ONLY)

file(GLOB binding_sources CONFIGURE_DEPENDS engine/host/*.c)
list(FILTER binding_sources EXCLUDE REGEX "/main\\.c$")
add_library(neap_core MODULE ${binding_sources} ${PROJECT_BINARY_DIR}/link_headers.c)
set_target_properties(neap_core PROPERTIES PREFIX "")
target_include_directories(neap_core PRIVATE ${LUAJIT_INCLUDE_DIRS})
target_link_libraries(neap_core PRIVATE PkgConfig::STB PkgConfig::EDIT GIF::GIF neap_objects)
# A closing Lua state unloads its modules, and workers of an unclosed world may outlive it.
target_link_options(neap_core PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic)

add_executable(neap_program engine/host/main.c)
set_target_properties(neap_program PROPERTIES OUTPUT_NAME neap)
target_link_libraries(neap_program PRIVATE PkgConfig::LUAJIT)
add_dependencies(neap_program neap_core)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua ${PROJECT_BINARY_DIR}/lua SYMBOLIC)

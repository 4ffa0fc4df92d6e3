# The Lua module neap_core, and the neap program. The build folder has all that they look for.
pkg_check_modules(NEAP_LUAJIT REQUIRED IMPORTED_TARGET luajit)
pkg_check_modules(NEAP_STB REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(NEAP_MINIZIP REQUIRED IMPORTED_TARGET minizip)
if(NOT WIN32)
  pkg_check_modules(NEAP_EDIT REQUIRED IMPORTED_TARGET libedit)
endif()
find_package(GIF 5 REQUIRED)
find_path(NEAP_CSV_INCLUDE csv.h REQUIRED)
find_library(NEAP_CSV_LIBRARY csv REQUIRED)

# A rolling release is versioned by its date, or says ROLLING. Older builds all say 2.1.0-beta3; of
# those, the test of lua/neap/base/fit.lua takes only a recent one of the luajit2 branch.
if(NEAP_LUAJIT_VERSION MATCHES ROLLING OR NEAP_LUAJIT_VERSION VERSION_GREATER_EQUAL 2.1.1672531200
    OR CMAKE_CROSSCOMPILING)
  set(NEAP_LUAJIT_IS_RECENT ON)
else()
  include(CheckCSourceRuns)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LIBRARIES PkgConfig::NEAP_LUAJIT)
  check_c_source_runs([[
    #include <lauxlib.h>
    #include <lualib.h>
    int main(void) {
        lua_State *lua = luaL_newstate();
        luaL_openlibs(lua);
        return luaL_dostring(lua, "assert(jit.prngstate) jit.opt.start '-fma'");
    }]] NEAP_LUAJIT_IS_RECENT)
  cmake_pop_check_state()
endif()
if(NOT NEAP_LUAJIT_IS_RECENT)
  unset(NEAP_LUAJIT_IS_RECENT CACHE)
  message(FATAL_ERROR "Neap needs a LuaJIT of 2023 or later: earlier ones can hang or give wrong "
    "answers in compiled code. On Debian 12, install luajit2 and libluajit2-5.1-dev.")
endif()

# lua/neap gives these headers to ffi.cdef, so that each declaration is written once.
file(GLOB bridge_headers CONFIGURE_DEPENDS engine/host/bridge_*.h)
set(headers engine/include/neap/kernel.h engine/include/neap/neap.h engine/host/bridge.h
  ${bridge_headers} engine/tools/drawing.h engine/tools/images.h engine/tools/lettering.h
  engine/tools/trace_file.h engine/serve/http.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(header_text "")
foreach(header ${headers})
  file(READ ${header} text)
  # The FFI reads no directives and no functions' bodies. Cutting them in Lua would slow each start.
  string(REPLACE "\\\n" "" text "${text}")
  string(REGEX REPLACE "\n#ifdef __cplusplus[^#]*(#[^e][^#]*|#else[^#]*)*#endif" "" text "${text}")
  string(REGEX REPLACE "\n#[^\n]*" "" text "${text}")
  string(REGEX REPLACE "\nstatic inline [^\n]*(\n[^}][^\n]*)*\n}" "" text "${text}")
  string(HEX "${text}" hex)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
  string(APPEND header_text "\"${escaped}\"\n")
endforeach()
file(CONFIGURE OUTPUT ffi_headers.c CONTENT "const char ffi_headers[] =\n@header_text@;\n" @ONLY)

neap_find_sources(binding_sources engine/host/*.c engine/tools/*.c)
list(FILTER binding_sources EXCLUDE REGEX "/main\\.c$")
add_library(neap_core MODULE ${binding_sources} ${PROJECT_BINARY_DIR}/ffi_headers.c)
set_target_properties(neap_core PROPERTIES PREFIX "")
target_include_directories(neap_core PRIVATE ${NEAP_LUAJIT_INCLUDE_DIRS} ${NEAP_CSV_INCLUDE})
target_link_libraries(neap_core PRIVATE PkgConfig::NEAP_STB PkgConfig::NEAP_MINIZIP GIF::GIF
  ${NEAP_CSV_LIBRARY} neap_objects)
if(WIN32)
  # A DLL must say where Lua's functions are: in lua51.dll, as LÖVE has them too.
  target_link_libraries(neap_core PRIVATE PkgConfig::NEAP_LUAJIT)
else()
  target_link_libraries(neap_core PRIVATE PkgConfig::NEAP_EDIT)
endif()
# A closing Lua state unloads its modules, and workers of an unclosed world may outlive it.
target_link_options(neap_core PRIVATE ${stays_loaded} LINKER:-Bsymbolic)

# The small programs take what they need of the core from an archive.
add_library(neap_archive STATIC $<TARGET_OBJECTS:neap_objects>)
set_target_properties(neap_archive PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(neap_archive INTERFACE ${system_libraries})

# A program that finds the Lua modules, and the binding, at these paths from its own folder.
function(neap_add_program target lua_folder binding_folder)
  add_executable(${target} engine/host/main.c ${program_sources})
  target_link_options(${target} PRIVATE ${program_options})
  target_include_directories(${target} PRIVATE engine)
  target_compile_definitions(${target} PRIVATE LUA_FOLDER="${lua_folder}" BINDING_FOLDER="${binding_folder}"
    MODULE_SUFFIX="${CMAKE_SHARED_MODULE_SUFFIX}")
  target_link_libraries(${target} PRIVATE PkgConfig::NEAP_LUAJIT neap_archive)
  add_dependencies(${target} neap_core)
endfunction()

neap_add_program(neap_program lua .)
add_executable(neap::program ALIAS neap_program)
# The generator expression keeps a configuration's name out of the path.
set_target_properties(neap_program PROPERTIES OUTPUT_NAME neap RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}>)
set_target_properties(neap_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}>)
if(NEAP_WINDOWS_TOOLS)
  # Windows has no folders for LuaJIT and its libraries, so they go beside the program.
  file(COPY ${NEAP_WINDOWS_TOOLS}/runtime/ DESTINATION ${PROJECT_BINARY_DIR})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua/neap ${PROJECT_BINARY_DIR}/lua/neap SYMBOLIC)
  # For Linux's shell, under `ports/windows run`.
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/neap CONTENT "#!/bin/sh\nexec wine \"$0.exe\" \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
else()
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua ${PROJECT_BINARY_DIR}/lua SYMBOLIC)
endif()

# For `neap ship`: a program for a game's runtime/, which is laid out as the build folder is. The binding there finds its
# libraries in neap_home/lib. Unlike a RUNPATH, an RPATH also holds for the libraries that those need.
function(neap_look_for_libraries target folder)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${folder})
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()
if(NOT WIN32)
  neap_look_for_libraries(neap_core neap_home/lib)
  neap_add_program(neap_shipped_program lua .)
  set_target_properties(neap_shipped_program PROPERTIES
    OUTPUT_NAME neap-shipped RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/neap_home>)
  add_dependencies(neap_program neap_shipped_program)
endif()

# The server behind `neap serve` and world:serve. Nothing else needs it, so a shipped game may leave it out.
if(NEAP_SERVE)
  pkg_check_modules(NEAP_HTTP REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.74)
  add_library(neap_serve MODULE engine/serve/http.c)
  set_target_properties(neap_serve PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/neap_home>)
  target_include_directories(neap_serve PRIVATE engine)
  target_link_libraries(neap_serve PRIVATE PkgConfig::NEAP_HTTP neap_archive)
  target_link_options(neap_serve PRIVATE LINKER:-z,nodelete)
  neap_look_for_libraries(neap_serve lib)
  add_dependencies(neap_core neap_serve)

  # The page's plotting library, with its licence: as Debian lays them out, or as npm does.
  find_file(NEAP_DYGRAPHS dygraph.min.js REQUIRED NO_CMAKE_FIND_ROOT_PATH PATHS /usr/share/javascript/dygraphs)
  cmake_path(GET NEAP_DYGRAPHS PARENT_PATH dygraphs_folder)
  find_file(NEAP_DYGRAPHS_LICENSE NAMES copyright LICENSE.txt REQUIRED NO_CMAKE_FIND_ROOT_PATH NO_DEFAULT_PATH
    PATHS ${dygraphs_folder}/../../doc/libjs-dygraphs ${dygraphs_folder}/..)
  set(page_libraries ${PROJECT_BINARY_DIR}/neap_home/page)
  configure_file(${NEAP_DYGRAPHS} ${page_libraries}/dygraph.min.js COPYONLY)
endif()

# lua/neap looks in neap_home/, beside the binding, for the standard packs' manifests and for kernel.h.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/neap_home)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/kernels ${PROJECT_BINARY_DIR}/neap_home/packs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/engine/include ${PROJECT_BINARY_DIR}/neap_home/include SYMBOLIC)

# And for the font of plots. Its letters are as wide as Arial's, so an SVG is laid out alike wherever it is shown.
find_file(NEAP_FONT LiberationSans-Regular.ttf REQUIRED NO_CMAKE_FIND_ROOT_PATH PATHS /usr/share/fonts
  PATH_SUFFIXES truetype/liberation2 truetype/liberation liberation liberation-sans liberation-sans-fonts truetype)
set(font ${PROJECT_BINARY_DIR}/neap_home/LiberationSans-Regular.ttf)
configure_file(${NEAP_FONT} ${font} COPYONLY)

# And for the program that builds compiled bodies.
add_executable(neap_builder engine/tools/builder/main.c ${program_sources})
target_compile_options(neap_builder PRIVATE ${engine_options})
target_link_libraries(neap_builder PRIVATE neap_archive)
target_include_directories(neap_builder PRIVATE engine ${NEAP_XXHASH_INCLUDE_DIRS})
set_target_properties(neap_builder PROPERTIES
  OUTPUT_NAME neap-builder RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/neap_home>)
add_dependencies(neap_core neap_builder)

# And for a digest of the source, by which a sweep tells apart builds that have one version number.
file(GLOB_RECURSE revised CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  engine/*.[ch] kernels/*.[ch] kernels/*.lua lua/*.lua)
file(CONFIGURE OUTPUT revised.txt CONTENT "@revised@" @ONLY)
set(revision ${PROJECT_BINARY_DIR}/neap_home/revision)
add_custom_command(OUTPUT ${revision}
  COMMAND ${CMAKE_COMMAND} -DLIST=${PROJECT_BINARY_DIR}/revised.txt -DOUTPUT=${revision} -P cmake/revision.cmake
  DEPENDS ${revised} ${PROJECT_BINARY_DIR}/revised.txt WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_custom_target(neap_revision DEPENDS ${revision})
add_dependencies(neap_core neap_revision)

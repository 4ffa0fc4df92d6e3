cmake_minimum_required(VERSION 3.21)
file(STRINGS engine/include/neap/neap.h version_line REGEX "define NEAP_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(neap VERSION ${version} LANGUAGES C
  DESCRIPTION "An entity-component-system engine for simulations and games")

option(NEAP_LUA "Build the Lua binding and the neap program" ON)
option(NEAP_DEVELOP "Build the tests, samples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(NEAP_INSTALL "Have cmake --install install Neap" ${PROJECT_IS_TOP_LEVEL})
option(NEAP_ROCK "Install only what a rock has, where LuaRocks expects it" OFF)
option(NEAP_WERROR "Treat warnings as errors" OFF)
set(NEAP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
mark_as_advanced(NEAP_ROCK)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Whatever a parent project has: modules are found by name, and files of the core use the same static names.
set(CMAKE_DEBUG_POSTFIX "")
set(CMAKE_UNITY_BUILD OFF)

# Fast-math and fused multiply-adds would round differently from one SIMD level to the next. Under
# link-time optimisation, the static library's names couldn't be made local.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-fast-math -fno-lto $<$<BOOL:${NEAP_WERROR}>:-Werror>)
add_link_options(-fno-fast-math)
# engine/os/exceptions.c adds to its own unwind table.
add_compile_options(-fasynchronous-unwind-tables)
add_compile_definitions(_GNU_SOURCE)
if(NEAP_SANITIZE)
  add_compile_options(-fsanitize=${NEAP_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NEAP_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(NEAP_XXHASH REQUIRED libxxhash)
pkg_check_modules(NEAP_ZSTD REQUIRED IMPORTED_TARGET libzstd)

include(cmake/standard_packs.cmake)
include(cmake/libraries.cmake)
if(NEAP_LUA)
  include(cmake/lua_host.cmake)
endif()

if(NEAP_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/packages.cmake)
  endif()
endif()

if(NEAP_DEVELOP)
  enable_testing()
  add_subdirectory(samples)
  add_subdirectory(spec/engine)
  add_subdirectory(bench)
endif()

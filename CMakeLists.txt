cmake_minimum_required(VERSION 3.20)
file(STRINGS engine/include/neap/neap.h version_line REGEX "define NEAP_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(neap VERSION ${version} LANGUAGES C)

option(NEAP_LUA "Build the Lua binding and the neap program" ON)
option(NEAP_WERROR "Treat warnings as errors" OFF)
set(NEAP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Fused multiply-adds would round differently from one SIMD level to the next.
add_compile_options(-Wall -Wextra -ffp-contract=off $<$<BOOL:${NEAP_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(NEAP_SANITIZE)
  add_compile_options(-fsanitize=${NEAP_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NEAP_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(XXHASH REQUIRED libxxhash)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

include(cmake/standard_packs.cmake)

# The core, which knows no Lua.
set(layers base storage structure schedule pack exec persist api)
list(TRANSFORM layers REPLACE "(.+)" "engine/\\1/*.c" OUTPUT_VARIABLE patterns)
file(GLOB core_sources CONFIGURE_DEPENDS ${patterns})
add_library(neap_objects OBJECT ${core_sources} ${standard_pack_list})
target_include_directories(neap_objects PUBLIC engine/include engine ${XXHASH_INCLUDE_DIRS})
target_link_libraries(neap_objects PUBLIC Threads::Threads PkgConfig::ZSTD m ${CMAKE_DL_LIBS})
target_sources(neap_objects INTERFACE ${standard_pack_objects})
add_dependencies(neap_objects ${standard_pack_targets})

add_library(neap SHARED)
target_link_libraries(neap PRIVATE neap_objects)
# A thread that has stepped a guarded world calls into the library when it ends.
target_link_options(neap PRIVATE LINKER:-z,nodelete)
target_include_directories(neap PUBLIC engine/include)

if(NEAP_LUA)
  include(cmake/lua_host.cmake)
  include(cmake/pack_tool.cmake OPTIONAL)
endif()

enable_testing()
foreach(folder samples spec/engine bench)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

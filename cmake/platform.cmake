# What differs from one operating system to the next. A folder named for a platform is built only there.
if(WIN32)
  set(other_platforms "posix|linux")
  set(system_libraries bcrypt synchronization)
  set(stays_loaded "")
  # Windows aligns the stack to 16 bytes, and gcc spills AVX registers there as if it were 32.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  add_compile_definitions(_WIN32_WINNT=0x0A00)
  add_link_options(-static)
else()
  set(other_platforms "windows")
  find_package(Threads REQUIRED)
  set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
  set(stays_loaded LINKER:-z,nodelete)
endif()

# Sets a variable to this platform's sources among those that the patterns match, in any folder below.
function(neap_find_sources variable)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  list(FILTER found EXCLUDE REGEX "/(${other_platforms})/")
  list(TRANSFORM found PREPEND ${PROJECT_SOURCE_DIR}/)
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

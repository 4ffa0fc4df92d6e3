# Each *_test.c is a cmocka program. The C files of spec/support are linked into all of them.
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND OR NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  return()
endif()

file(GLOB tests CONFIGURE_DEPENDS */*_test.c)
file(GLOB support CONFIGURE_DEPENDS ../support/*.c)
add_library(test_support OBJECT ${support})
target_include_directories(test_support PUBLIC ../support)
target_link_libraries(test_support PUBLIC neap_objects PkgConfig::CMOCKA)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  set(CMAKE_CXX_STANDARD 11)
  list(APPEND tests api/cplusplus_test.cpp)
endif()

foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support neap_objects)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 240)
endforeach()

add_subdirectory(base/elementary)

if(NEAP_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_load persist/fuzz_load.c ${PROJECT_SOURCE_DIR}/engine/tools/dump.c)
  target_link_libraries(fuzz_load PRIVATE test_support neap_objects)
  target_link_options(fuzz_load PRIVATE -fsanitize=fuzzer)
  # The scenario's kernels add to numbers that the fuzzer chooses.
  target_compile_options(test_support PRIVATE -fwrapv)
endif()

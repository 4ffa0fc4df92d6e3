# The tests of engine/base/elementary.h, and the program that writes its tables.
function(add_elementary_test name)
  add_executable(elementary_${name} ${name}.c cases.c)
  target_link_libraries(elementary_${name} PRIVATE neap_objects PkgConfig::CMOCKA ${ARGN})
  add_test(NAME elementary_${name} COMMAND elementary_${name})
  set_tests_properties(elementary_${name} PROPERTIES TIMEOUT 240)
endfunction()

add_elementary_test(bits_test)

pkg_check_modules(MPFR QUIET IMPORTED_TARGET mpfr>=4.2)
if(NOT MPFR_FOUND)
  return()
endif()

add_elementary_test(accuracy_test PkgConfig::MPFR)

add_executable(make_tables make_tables.c)
target_include_directories(make_tables PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(make_tables PRIVATE PkgConfig::MPFR)
add_test(NAME elementary_tables_test COMMAND sh -c [["$0" | diff - "$1"]]
  $<TARGET_FILE:make_tables> ${PROJECT_SOURCE_DIR}/engine/base/elementary/tables.c)

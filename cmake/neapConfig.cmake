# find_package(neap) gives neap::neap, neap::static, neap::headers and, if it was built, neap::program.
# Where /lib is a link to /usr/lib, CMake may come by either, and only the real path leads to the headers.
get_filename_component(neap_TARGETS "${CMAKE_CURRENT_LIST_DIR}/neapTargets.cmake" REALPATH)
include("${neap_TARGETS}")

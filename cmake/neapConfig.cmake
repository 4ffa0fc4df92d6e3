# find_package(neap) gives neap::neap, neap::static, neap::headers and, if it was built, neap::program.
include("${CMAKE_CURRENT_LIST_DIR}/neapTargets.cmake")

# The toolchain of ports/old-glibc.
set(port old-glibc)
include(${CMAKE_CURRENT_LIST_DIR}/sources.cmake)

# The toolchain of ports/musl.
set(port musl)
include(${CMAKE_CURRENT_LIST_DIR}/sources.cmake)

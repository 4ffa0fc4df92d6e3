# The toolchain of a port whose libraries sources.sh has built.
get_filename_component(tools ${CMAKE_CURRENT_LIST_DIR}/../build-ports/${port} REALPATH)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER ${tools}/bin/cc)
set(CMAKE_CXX_COMPILER NOTFOUND)
set(CMAKE_FIND_ROOT_PATH ${tools})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${tools}/usr/lib/pkgconfig)
# Such a port tries the C library, not the compiler. Unoptimised, it builds in a third of the time.
set(CMAKE_BUILD_TYPE Unoptimised CACHE STRING "")

# Gathers in neap_home/licences/ the terms of all that is built or copied into Neap. Every package has that folder, and
# `neap ship` passes it on. Libraries that stay the system's are not in it.
set(licences ${PROJECT_BINARY_DIR}/neap_home/licences)
file(REMOVE_RECURSE ${licences})

# Debian's files only name the longer licences, which it keeps in one place.
function(neap_add_licence name file)
  configure_file(${file} ${licences}/${name}.txt COPYONLY NO_SOURCE_PERMISSIONS)
  file(READ ${file} text)
  string(REPLACE "License: " /usr/share/common-licenses/ text "${text}")
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" named "${text}")
  foreach(path ${named})
    get_filename_component(common ${path} NAME)
    if(EXISTS ${path})
      configure_file(${path} ${licences}/${common}.txt COPYONLY)
    endif()
  endforeach()
endfunction()

neap_add_licence(neap ${PROJECT_SOURCE_DIR}/LICENSE)

# xxHash is compiled in from its header, which opens with its licence.
find_file(NEAP_XXHASH_HEADER xxhash.h REQUIRED HINTS ${NEAP_XXHASH_INCLUDE_DIRS} ${NEAP_XXHASH_INCLUDEDIR})
file(READ ${NEAP_XXHASH_HEADER} header LIMIT 8192)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} header)
file(WRITE ${licences}/xxhash.txt "${header}*/\n")

if(NEAP_LUA)
  find_file(NEAP_FONT_LICENCE NAMES copyright LICENSE REQUIRED NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
    PATHS /usr/share/doc /usr/share/licenses
    PATH_SUFFIXES fonts-liberation2 fonts-liberation liberation-fonts-common liberation-fonts ttf-liberation)
  neap_add_licence(liberation-fonts ${NEAP_FONT_LICENCE})
endif()

if(NEAP_LUA AND NEAP_SERVE)
  neap_add_licence(dygraphs ${NEAP_DYGRAPHS_LICENSE})
endif()

if(NEAP_WINDOWS_TOOLS)
  foreach(name luajit2 libzstd zlib giflib libstb libcsv lua-argparse lua-cjson lua-filesystem)
    neap_add_licence(${name} ${NEAP_WINDOWS_TOOLS}/licences/${name}.txt)
  endforeach()
  neap_add_licence(mingw-w64 /usr/share/doc/mingw-w64-common/copyright)
  neap_add_licence(gcc /usr/share/doc/gcc-mingw-w64-base/copyright)
endif()

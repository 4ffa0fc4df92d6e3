# Run by cpack on the staged files: adds what a Debian system looks for in places of its own.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
file(MAKE_DIRECTORY ${usr}/share/doc/neap)
file(COPY_FILE ${CPACK_RESOURCE_FILE_LICENSE} ${usr}/share/doc/neap/copyright)

# Debian's LuaJIT looks for C modules only in the architecture's folder.
if(NOT "${CPACK_NEAP_BINDING}" STREQUAL "${CPACK_NEAP_DEBIAN_BINDING}")
  set(folder ${usr}/${CPACK_NEAP_DEBIAN_BINDING})
  file(RELATIVE_PATH way ${folder} ${usr}/${CPACK_NEAP_BINDING})
  file(MAKE_DIRECTORY ${folder})
  foreach(name neap_core.so neap_home)
    file(CREATE_LINK ${way}/${name} ${folder}/${name} SYMBOLIC)
  endforeach()
endif()

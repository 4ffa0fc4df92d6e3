# The core, which knows no Lua, and the targets that other projects link.
set(layers base os jobs storage structure schedule kernel tick async persist api)
list(TRANSFORM layers REPLACE "(.+)" "engine/\\1/*.c" OUTPUT_VARIABLE patterns)
neap_find_sources(core_sources ${patterns})
add_library(neap_objects OBJECT ${core_sources} ${standard_pack_list})
target_include_directories(neap_objects PUBLIC engine/include engine ${NEAP_XXHASH_INCLUDE_DIRS})
target_link_libraries(neap_objects PUBLIC PkgConfig::NEAP_ZSTD ${system_libraries})
target_compile_options(neap_objects PUBLIC ${engine_options})
target_sources(neap_objects INTERFACE ${standard_pack_objects})
add_dependencies(neap_objects ${standard_pack_targets})

set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/engine/include>)

# Before 1.0, each minor release may change the ABI.
add_library(neap SHARED)
add_library(neap::neap ALIAS neap)
# Raise SOVERSION in each release that changes a struct of neap.h, so that no host gets a library that misreads it.
set_target_properties(neap PROPERTIES
  SOVERSION 0.2)
target_link_libraries(neap PRIVATE neap_objects)
# A thread that has stepped a guarded world calls into the library when it ends.
target_link_options(neap PRIVATE ${stays_loaded})
target_include_directories(neap PUBLIC ${public_headers})

if(WIN32)
  # Windows has no hidden names. A DLL exports those that a list has, and an archive would show them all.
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: neap_*; local: *; };\n")
  target_link_options(neap PRIVATE LINKER:--version-script,${PROJECT_BINARY_DIR}/exports.map)
  set(host_libraries neap)
else()
  # An archive has no hidden names, so a host's own `table_add` would clash with the core's. This one
  # holds a single object, linked already, in which all but the API is local.
  set(whole ${PROJECT_BINARY_DIR}/neap_$<CONFIG>.o)
  set(parts $<TARGET_OBJECTS:neap_objects> ${standard_pack_objects})
  add_custom_command(OUTPUT ${whole}
    COMMAND ${CMAKE_LINKER} -r ${parts} -o ${whole}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
    DEPENDS neap_objects ${parts} COMMAND_EXPAND_LISTS VERBATIM)
  add_library(neap_static STATIC ${whole})
  add_library(neap::static ALIAS neap_static)
  set_target_properties(neap_static PROPERTIES OUTPUT_NAME neap EXPORT_NAME static LINKER_LANGUAGE C)
  target_include_directories(neap_static INTERFACE ${public_headers})
  target_link_libraries(neap_static INTERFACE
    $<BUILD_INTERFACE:PkgConfig::NEAP_ZSTD> $<INSTALL_INTERFACE:zstd> pthread m ${CMAKE_DL_LIBS})
  target_link_options(neap_static INTERFACE LINKER:-z,nodelete)
  set(host_libraries neap neap_static)
endif()

# All that a pack needs. It links nothing of the engine, and must round as the engine does.
add_library(neap_headers INTERFACE)
add_library(neap::headers ALIAS neap_headers)
set_target_properties(neap_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(neap_headers INTERFACE ${public_headers})
target_compile_options(neap_headers INTERFACE
  -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math -fsigned-char)

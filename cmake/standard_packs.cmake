# Compiles each folder of kernels/ once for each SIMD level, and writes the list that
# engine/kernel/standard.h declares. Packs see nothing of the engine but its public headers.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(levels baseline avx2)
else()
  set(levels baseline)
endif()
list(GET levels -1 best_level)
foreach(list standard_pack_targets standard_pack_objects pack_declarations pack_entries)
  set(${list} "")
endforeach()

file(GLOB pack_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/kernels kernels/*/*.c)
list(TRANSFORM pack_sources REPLACE "/.*" "" OUTPUT_VARIABLE packs)
list(REMOVE_DUPLICATES packs)

foreach(pack ${packs})
  file(GLOB sources kernels/${pack}/*.c)
  foreach(level ${levels})
    set(target neap_pack_${pack}_${level})
    add_library(${target} OBJECT ${sources})
    target_include_directories(${target} PRIVATE engine/include)
    target_compile_definitions(${target} PRIVATE NEAP_PACK_SYMBOL=${target})
    target_compile_options(${target} PRIVATE
      -fno-math-errno -fno-trapping-math $<$<STREQUAL:${level},avx2>:-mavx2>)
    list(APPEND standard_pack_targets ${target})
    list(APPEND standard_pack_objects $<TARGET_OBJECTS:${target}>)
    string(APPEND pack_declarations "extern const neap_pack ${target};\n")
  endforeach()
  string(APPEND pack_entries "    {&neap_pack_${pack}_baseline, &neap_pack_${pack}_${best_level}},\n")
endforeach()

set(standard_pack_list ${PROJECT_BINARY_DIR}/standard_packs.c)
file(CONFIGURE OUTPUT ${standard_pack_list} CONTENT [[
#include "kernel/standard.h"
${pack_declarations}
const standard_pack standard_packs[] = {
${pack_entries}    {0},
};
]])

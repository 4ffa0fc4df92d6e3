# Builds a source as NAME_LEVEL.so, with the options of the standard packs at each SIMD level.
function(add_bench_library source)
  get_filename_component(name ${source} NAME_WE)
  foreach(level ${levels})
    set(target bench_${name}_${level})
    add_library(${target} MODULE ${source})
    set_target_properties(${target} PROPERTIES
      PREFIX "" OUTPUT_NAME ${name}_${level} C_VISIBILITY_PRESET default)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/engine/include)
    target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:neap_pack_motion_${level},COMPILE_OPTIONS>)
    target_link_libraries(${target} PRIVATE m ${ARGN})
  endforeach()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
foreach(source ${sources})
  add_bench_library(${source})
endforeach()

# The peer is optional. The glob is checked at each build, which so notices when it is installed.
file(GLOB entt CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/build-peers/include/entt)
if(entt AND NOT NEAP_SANITIZE)
  enable_language(CXX)
  add_library(bench_entt INTERFACE)
  target_include_directories(bench_entt SYSTEM INTERFACE ${entt}/..)
  target_compile_features(bench_entt INTERFACE cxx_std_17)
  add_bench_library(peers/entt.cpp bench_entt)
  add_bench_library(peers/entt_scenes.cpp bench_entt)
endif()

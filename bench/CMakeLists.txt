# Builds each file of native/ as NAME_LEVEL.so, with the options of the standard packs at that SIMD level.
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  foreach(level ${levels})
    set(target bench_${name}_${level})
    add_library(${target} MODULE ${source})
    set_target_properties(${target} PROPERTIES
      PREFIX "" OUTPUT_NAME ${name}_${level} C_VISIBILITY_PRESET default)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/engine/include)
    target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:neap_pack_motion_${level},COMPILE_OPTIONS>)
    target_link_libraries(${target} PRIVATE m)
  endforeach()
endforeach()

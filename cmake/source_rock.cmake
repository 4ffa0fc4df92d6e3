# `cmake -P cmake/source_rock.cmake`, in any folder, writes neap-dev-1.src.rock there: the rockspec,
# and the archive of the sources that it names.
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
set(stage ${CMAKE_CURRENT_BINARY_DIR}/source_rock)
set(sources CMakeLists.txt CHANGELOG.md LICENSE README.md cmake docs engine kernels lua samples)
list(TRANSFORM sources PREPEND ${root}/)

file(REMOVE_RECURSE ${stage})
file(COPY ${sources} DESTINATION ${stage}/neap-dev PATTERN *.so EXCLUDE)
file(COPY ${root}/neap-dev-1.rockspec DESTINATION ${stage})
execute_process(
  COMMAND ${CMAKE_COMMAND} -E tar czf neap-dev.tar.gz neap-dev
  WORKING_DIRECTORY ${stage} COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND ${CMAKE_COMMAND} -E tar cf ../neap-dev-1.src.rock --format=zip neap-dev-1.rockspec neap-dev.tar.gz
  WORKING_DIRECTORY ${stage} COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${stage})

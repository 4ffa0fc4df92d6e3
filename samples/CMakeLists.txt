add_executable(embed embed.c)
target_link_libraries(embed PRIVATE neap)

find_package(Threads REQUIRED)
add_executable(render render.c)
target_link_libraries(render PRIVATE neap Threads::Threads)

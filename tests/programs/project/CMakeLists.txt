cmake_minimum_required(VERSION 4.4)
project(sum C CXX)

add_library(sum SHARED sum.c)
add_library(sum_archive STATIC sum.c)
add_executable(main main.c)
target_link_libraries(main PRIVATE sum)
add_executable(thrower thrower.cpp)
target_link_libraries(thrower PRIVATE sum_archive)

cmake_minimum_required(VERSION 3.10)
project(quickstart C)

find_package(narrowmm 0.1 REQUIRED)

add_executable(quickstart quickstart.c)
target_link_libraries(quickstart narrowmm::narrowmm)

add_executable(quickstart_static quickstart.c)
target_link_libraries(quickstart_static narrowmm::static)

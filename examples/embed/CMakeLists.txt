# A project of its own, which uses an installed pointmill.
cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES C CXX)

find_package(pointmill 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(run_batch run_batch.c)
target_link_libraries(run_batch PRIVATE pointmill::pointmill)

add_executable(label_scans label_scans.cpp)
target_link_libraries(label_scans PRIVATE pointmill::pointmill Threads::Threads)

cmake_minimum_required(VERSION 3.25)
project(pointmill VERSION 0.1.0 LANGUAGES CXX)

option(POINTMILL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(POINTMILL_PYTHON "Build the Python package" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/dependencies.cmake)

# Contraction is off so that a result does not depend on which expressions a compiler fuses.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
  -fno-semantic-interposition)

include(cmake/format_libraries.cmake)

include(cmake/unite.cmake)

file(GLOB_RECURSE hot_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER hot_sources EXCLUDE REGEX "/e57/module.cpp$")
# Nothing here loops over points or weights, and -O1 saves a third of its time to compile.
file(GLOB_RECURSE cold_sources src/api/*.cpp src/backend/cuda/generate/*.cpp src/cast/*.cpp
  src/engine/*.cpp src/families/*.cpp src/import/*.cpp src/recipe/*.cpp src/study/*.cpp)
list(FILTER cold_sources EXCLUDE REGEX "/(call|inspect_scan|metrics|outputs|packing|stored_numbers|survey)[.]cpp$")
list(REMOVE_ITEM hot_sources ${cold_sources})
set(cold_options $<$<CONFIG:Release>:-O1>)

add_library(pointmill_cold OBJECT ${cold_sources})
target_compile_options(pointmill_cold PRIVATE ${cold_options})
add_library(pointmill STATIC ${hot_sources})
foreach(part pointmill pointmill_cold)
  pointmill_unite(${part})
  target_include_directories(${part} PUBLIC include PRIVATE src)
  target_include_directories(${part} SYSTEM PRIVATE
    ${highway_FOLDER} ${protozero_FOLDER} ${xxhash_FOLDER} ${zlib_FOLDER})
  target_compile_definitions(${part} PRIVATE POINTMILL_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${part} PRIVATE pointmill_dependencies)
endforeach()
add_library(pointmill::pointmill ALIAS pointmill)
target_compile_features(pointmill PUBLIC cxx_std_20)
target_link_libraries(pointmill PRIVATE pointmill_cold ${zlib_ARCHIVE})

include(cmake/embed.cmake)
embed_device_headers(pointmill src/backend/cuda/device
  backend/distances.h backend/segment_tree.h backend/strided_copy.h backend/voxel_table.h
  batch/voxel_keys.h base/any_device.h batch/draw.h
  batch/label_columns.h batch/point_ring.h formats/stored_number.h)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(pointmill_cli ${cli_sources})
pointmill_unite(pointmill_cli)
set_target_properties(pointmill_cli PROPERTIES OUTPUT_NAME pointmill)
target_include_directories(pointmill_cli SYSTEM PRIVATE ${cli11_FOLDER})
target_compile_options(pointmill_cli PRIVATE ${cold_options})
target_link_libraries(pointmill_cli PRIVATE pointmill pointmill_dependencies)
target_compile_definitions(pointmill_cli PRIVATE POINTMILL_VERSION="${PROJECT_VERSION}")

include(cmake/install.cmake)
if(POINTMILL_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  return()
endif()

add_executable(example_room examples/room.cpp)

add_executable(bench_read bench/read_scan.cpp)
target_include_directories(bench_read PRIVATE src)
target_link_libraries(bench_read PRIVATE pointmill pointmill_dependencies)

add_library(bench_calls MODULE bench/calls.cpp)
target_link_libraries(bench_calls PRIVATE pointmill_shared)

if(POINTMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

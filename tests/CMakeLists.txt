file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/probe.cpp$")
add_executable(pointmill_tests ${test_sources})
target_include_directories(pointmill_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(pointmill_tests SYSTEM PRIVATE ${protozero_FOLDER})
target_link_libraries(pointmill_tests PRIVATE
  pointmill pointmill_dependencies GTest::gmock GTest::gtest_main)
pointmill_unite(pointmill_tests)
target_precompile_headers(pointmill_tests PRIVATE
  <algorithm> <filesystem> <random> <fmt/format.h> <gmock/gmock.h>)
# The tests' own code is not hot, and optimising it would double the build time.
target_compile_options(pointmill_tests PRIVATE -O0)

# numerics/test_numbers.py runs these two.
add_executable(number_probe numerics/probe.cpp)
target_include_directories(number_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(number_probe PRIVATE pointmill)
include(numerics/examples.cmake)

# interpreter/running.py runs this.
add_executable(interpreter_probe interpreter/probe.cpp)
target_include_directories(interpreter_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(interpreter_probe PRIVATE pointmill)

add_test(NAME unit COMMAND pointmill_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# Apart, so that clang-tidy sees it in any build.
add_library(fuzz_probe OBJECT EXCLUDE_FROM_ALL fuzz/probe.cpp)
target_include_directories(fuzz_probe PRIVATE .)
if(POINTMILL_FUZZ)
  add_executable(pointmill_fuzz fuzz/readers.cpp scan/rooms.cpp support/batches.cpp
    support/networks.cpp support/voxel_networks.cpp)
  target_include_directories(pointmill_fuzz PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(pointmill_fuzz PRIVATE fuzz_probe pointmill pointmill_dependencies GTest::gmock)
  target_link_options(pointmill_fuzz PRIVATE -fsanitize=fuzzer)
endif()

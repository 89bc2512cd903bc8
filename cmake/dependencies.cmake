find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
if(POINTMILL_TESTS)
  find_package(GTest REQUIRED)
endif()

add_library(pointmill_dependencies INTERFACE)
target_include_directories(pointmill_dependencies SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(pointmill_dependencies INTERFACE
  fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

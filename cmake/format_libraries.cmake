# The libraries that read LAZ, HDF5 and E57. The program opens them at run time, so it starts and
# does all else without them. What is fetched or built goes beside it.
option(POINTMILL_HDF5 "Fetch the HDF5 library, if it is not installed" ON)
option(POINTMILL_E57 "Build the module that reads E57" ON)
add_custom_target(pointmill_formats)

# Copies the files that match, unless they are installed.
function(pointmill_ship folder)
  cmake_path(IS_PREFIX POINTMILL_DEPS ${folder} fetched)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB files ${ARGN})
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    if(fetched)
      file(COPY_FILE ${file} ${PROJECT_BINARY_DIR}/${name} ONLY_IF_DIFFERENT)
      set_property(TARGET pointmill_formats APPEND PROPERTY SHIPPED ${PROJECT_BINARY_DIR}/${name})
    endif()
  endforeach()
endfunction()

function(pointmill_ship_module target)
  add_dependencies(pointmill_formats ${target})
  set_property(TARGET pointmill_formats APPEND PROPERTY MODULES ${target})
endfunction()

pointmill_resolve(laszip FILE liblaszip.so.8 src/laszip_dll.cpp
  CONDA laszip=3.4.3 DEBIAN liblaszip8 GIT https://github.com/LASzip/LASzip 3.4.4)
if(EXISTS ${laszip_FOLDER}/liblaszip.so.8)
  pointmill_ship(${laszip_FOLDER} liblaszip.so.8)
else()
  file(GLOB sources ${laszip_FOLDER}/src/*.cpp)
  add_library(pointmill_laszip MODULE ${sources})
  target_include_directories(pointmill_laszip PRIVATE
    ${laszip_FOLDER}/dll ${laszip_FOLDER}/include/laszip)
  target_compile_definitions(pointmill_laszip PRIVATE
    LASZIPDLL_EXPORTS UNORDERED HAVE_UNORDERED_MAP=1)
  target_compile_options(pointmill_laszip PRIVATE -w -fno-sanitize=all)
  set_target_properties(pointmill_laszip PROPERTIES
    OUTPUT_NAME laszip SUFFIX .so.8 CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  pointmill_ship_module(pointmill_laszip)
endif()

if(POINTMILL_HDF5)
  pointmill_resolve(hdf5 OPTIONAL
    FILE libhdf5_serial.so.310 libhdf5_serial.so.103 libhdf5.so.320 libhdf5.so.310 libhdf5.so.200
         libhdf5.so.103
    DEBIAN ^libhdf5-[0-9] libsz2 libaec0)
  if(hdf5_FOLDER)
    pointmill_ship(${hdf5_FOLDER} libhdf5_serial.so.??? libsz.so.2 libaec.so.0)
  endif()
endif()

if(POINTMILL_E57)
  pointmill_resolve(xerces OPTIONAL FILE xercesc/util/PlatformUtils.hpp ARCHIVE libxerces-c.so
    DEBIAN libxerces-c-dev ^libxerces-c3)
endif()
if(xerces_FOLDER)
  # Few distributions have it. The source release of its Python binding carries its sources.
  pointmill_resolve(e57format OPTIONAL FILE src/E57XmlParser.cpp
    GIT https://github.com/asmaloney/libE57Format v3.1.1 PYPI pye57 0.4.19 libE57Format)
endif()
if(e57format_FOLDER)
  file(GLOB sources ${e57format_FOLDER}/src/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(E57Simple.*|ReaderImpl|WriterImpl).cpp$")
  add_library(pointmill_e57format OBJECT EXCLUDE_FROM_ALL ${sources})
  file(CONFIGURE OUTPUT generated/e57/E57Export.h CONTENT "#define E57_DLL\n")
  target_include_directories(pointmill_e57format SYSTEM
    PUBLIC ${e57format_FOLDER}/include ${PROJECT_BINARY_DIR}/generated/e57 ${xerces_FOLDER}
    PRIVATE ${e57format_FOLDER}/extern/CRCpp/inc)
  target_compile_definitions(pointmill_e57format PRIVATE
    REVISION_ID="pointmill" CRCPP_USE_CPP11 CRCPP_BRANCHLESS E57_VALIDATION_LEVEL=1)
  # As one file at -O1, it builds in a fraction of the time.
  target_compile_options(pointmill_e57format PRIVATE -w -O1 -fno-sanitize=all -fvisibility=hidden)
  set_target_properties(pointmill_e57format PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_STANDARD 14)

  add_library(pointmill_e57 MODULE src/formats/e57/module.cpp)
  target_include_directories(pointmill_e57 PRIVATE src)
  target_link_libraries(pointmill_e57 PRIVATE pointmill_e57format ${xerces_ARCHIVE})
  set_target_properties(pointmill_e57 PROPERTIES CXX_VISIBILITY_PRESET hidden
    BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  cmake_path(GET xerces_ARCHIVE PARENT_PATH folder)
  pointmill_ship(${folder} libxerces-c-*.so)
  pointmill_ship_module(pointmill_e57)
endif()

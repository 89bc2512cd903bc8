# The shared library, and the program that uses it, from the objects of the static ones.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(pointmill_shared SHARED $<TARGET_OBJECTS:pointmill> $<TARGET_OBJECTS:pointmill_cold>)
add_dependencies(pointmill_shared pointmill pointmill_formats)
target_link_libraries(pointmill_shared PRIVATE pointmill_dependencies ${zlib_ARCHIVE})
target_include_directories(pointmill_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(pointmill_shared INTERFACE cxx_std_20)
target_link_options(pointmill_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map LINKER:-Bsymbolic-functions)
set_target_properties(pointmill_shared PROPERTIES OUTPUT_NAME pointmill EXPORT_NAME pointmill
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINKER_LANGUAGE CXX
  LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE program_to_library)
add_executable(pointmill_installed $<TARGET_OBJECTS:pointmill_cli>)
add_dependencies(pointmill_installed pointmill_cli)
target_link_libraries(pointmill_installed PRIVATE pointmill_shared pointmill_dependencies)
# In the Python package, the library is in the folder above.
set_target_properties(pointmill_installed PROPERTIES OUTPUT_NAME pointmill LINKER_LANGUAGE CXX
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${program_to_library};$ORIGIN/..")

# The libraries for LAZ, HDF5 and E57. The rest of the arguments are those of install().
function(pointmill_install_formats library_folder)
  get_property(shipped TARGET pointmill_formats PROPERTY SHIPPED)
  get_property(modules TARGET pointmill_formats PROPERTY MODULES)
  install(FILES ${shipped} DESTINATION ${library_folder}/pointmill-formats ${ARGN})
  if(modules)
    install(TARGETS ${modules} DESTINATION ${library_folder}/pointmill-formats ${ARGN})
  endif()
endfunction()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pointmill)
install(TARGETS pointmill_shared EXPORT pointmill)
install(TARGETS pointmill_installed)
pointmill_install_formats(${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/pointmill TYPE INCLUDE)
install(EXPORT pointmill NAMESPACE pointmill:: FILE pointmill-config.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(pointmill-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/pointmill-config-version.cmake DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE pc_to_prefix)
configure_file(${CMAKE_CURRENT_LIST_DIR}/pointmill.pc.in pointmill.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pointmill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
pointmill_resolve(dlpack FILE dlpack/dlpack.h CONTAINING "define DLPACK_MINOR_VERSION ([3-9]|[1-9][0-9])$"
  CONDA dlpack=1.3 GIT https://github.com/dmlc/dlpack v1.3)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
  endif()
endforeach()
pointmill_unite(_native)
target_include_directories(_native SYSTEM PRIVATE ${dlpack_FOLDER})
target_link_libraries(_native PRIVATE pointmill_shared pointmill_dependencies)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
add_dependencies(_native pointmill_installed)

# `cmake --install build --component python --prefix FOLDER` makes a folder for PYTHONPATH.
set(component COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY pointmill DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(FILES _pointmill_command.py DESTINATION . ${component})
install(TARGETS _native DESTINATION pointmill ${component})
install(TARGETS pointmill_shared LIBRARY DESTINATION pointmill NAMELINK_SKIP ${component})
install(TARGETS pointmill_installed DESTINATION pointmill/bin ${component})
pointmill_install_formats(pointmill ${component})

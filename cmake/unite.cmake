# Compiles a target's files in groups from one folder. Most of a small file's time goes to the
# standard library's templates, which a group instantiates once. So private names must differ
# within a folder.
set(POINTMILL_GROUP_SIZE 16 CACHE STRING "The most files that are compiled as one")

function(pointmill_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # It takes a group's files for headers.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  # Highway includes these again for each instruction set.
  list(FILTER sources EXCLUDE REGEX "/cpu/[a-z0-9]*_kernels[.]cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER "${folder}" folder)
    list(LENGTH files_in_${folder} earlier)
    list(APPEND files_in_${folder} ${source})
    math(EXPR group "${earlier} / ${POINTMILL_GROUP_SIZE}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${group})
  endforeach()
endfunction()

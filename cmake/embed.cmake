# Puts the CUDA device headers into the library as text, for NVRTC. The build runs this same file
# as a script to write them out.

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB headers ${FOLDER}/*)
  set(entries "")
  foreach(header IN LISTS headers)
    cmake_path(GET header FILENAME name)
    file(READ ${header} text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "${entries}")
  return()
endif()

function(embed_device_headers target folder)
  file(GLOB headers CONFIGURE_DEPENDS ${folder}/*)
  set(output ${PROJECT_BINARY_DIR}/generated/device_headers.inc)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/${folder} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${headers} ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  target_sources(${target} PRIVATE ${output})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

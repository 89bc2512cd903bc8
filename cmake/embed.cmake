# Puts the CUDA device headers into the library as text, for NVRTC. The build runs this same file
# as a script to write them out.

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*)
  set(entries "")
  foreach(name IN LISTS names SHARED)
    if(EXISTS ${FOLDER}/${name})
      file(READ ${FOLDER}/${name} text)
    else()
      file(READ ${SOURCES}/${name} text)
    endif()
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "${entries}")
  return()
endif()

# After the folder come the headers that device code shares with other layers, by their path in src/.
function(embed_device_headers target folder)
  file(GLOB headers CONFIGURE_DEPENDS ${folder}/*)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE shared)
  set(output ${PROJECT_BINARY_DIR}/generated/device_headers.inc)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/${folder} -DOUTPUT=${output}
            -DSOURCES=${PROJECT_SOURCE_DIR}/src "-DSHARED=${ARGN}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${headers} ${shared} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

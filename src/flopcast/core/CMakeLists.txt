flopcast_module(core LIBRARIES TBB::tbb tomlplusplus::tomlplusplus utf8cpp)
target_link_libraries(flopcast_core PUBLIC fmt::fmt)
target_include_directories(flopcast_core SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS})

file(GLOB_RECURSE data CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*)
file(CONFIGURE OUTPUT data_files.txt CONTENT "${data}")  # Changes when a file is removed.
add_custom_command(OUTPUT builtin_files.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/data -DOUTPUT=builtin_files.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${data} ${CMAKE_CURRENT_BINARY_DIR}/data_files.txt ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
target_sources(flopcast_core PRIVATE builtin_files.cpp)

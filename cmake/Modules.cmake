function(flopcast_warnings target)
  if(FLOPCAST_TESTS)  # A later compiler's new warning must not stop someone who only installs.
    set(strict -Werror)
  endif()
  # Designated initialisers leave fields at their defaults on purpose; g++ 12 reports false
  # overlaps (restrict) and uninitialised reads inside std::string and std::optional; clang
  # reports a deprecated call inside libstdc++ 12's std::stable_sort, each loop that it does not
  # vectorise, and the & and | that keep such loops free of branches.
  target_compile_options(${target} PRIVATE -Wall -Wextra ${strict} -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations -Wno-pass-failed
                               -Wno-bitwise-conditional-parentheses>)
endfunction()

# One library from the calling folder. USES names the modules that it may include.
function(flopcast_module name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM ARG_USES PREPEND flopcast_)
  set_property(GLOBAL APPEND PROPERTY FLOPCAST_MODULES ${name})
  if(NOT sources)  # Headers alone.
    add_library(flopcast_${name} INTERFACE)
    target_link_libraries(flopcast_${name} INTERFACE ${ARG_USES})
    return()
  endif()
  add_library(flopcast_${name} STATIC ${sources})
  target_include_directories(flopcast_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(flopcast_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LIBRARIES})
  flopcast_warnings(flopcast_${name})
endfunction()

# Compiles the text files that match the patterns into a module, as the BuiltinFiles that `function`
# returns. Each is named by its path under `root`, or else by its last part.
function(flopcast_embed module function root)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  list(JOIN files "\n" lines)
  set(list ${CMAKE_CURRENT_BINARY_DIR}/${function}.txt)
  file(CONFIGURE OUTPUT ${list} CONTENT "${lines}")  # Changes when a file is removed.
  add_custom_command(OUTPUT ${function}.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DLIST=${list} -DFUNCTION=${function}
            -DOUTPUT=${function}.cpp -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${files} ${list} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  target_sources(flopcast_${module} PRIVATE ${function}.cpp)
endfunction()

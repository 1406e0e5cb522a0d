# The build folder holds the package too, so that PYTHONPATH=build/package needs no install.
set(package ${PROJECT_BINARY_DIR}/package/flopcast)
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/flopcast flopcast/[a-z]*
     flopcast/_*.py*)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/flopcast/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(NOT FLOPCAST_PYTHON)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(python_extension NB_SUPPRESS_WARNINGS native.cpp)
target_link_libraries(python_extension PRIVATE flopcast_commands)
set_target_properties(python_extension PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
flopcast_warnings(python_extension)

if(SKBUILD)
  include(Wheel.cmake)
endif()

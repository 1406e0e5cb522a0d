cmake_minimum_required(VERSION 3.24)
project(flopcast VERSION 0.1.0 LANGUAGES C CXX)

option(FLOPCAST_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(FLOPCAST_PYTHON "Build the Python extension (needs nanobind)" OFF)
option(FLOPCAST_FUZZ "Build the libFuzzer targets in tests/fuzz (needs clang)" OFF)
set(FLOPCAST_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
set(FLOPCAST_SHARED "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH
    "Reference measurements and sample files; the tests that need them skip when it is absent")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)  # Only now: a downloaded oneTBB would export nothing.
include(cmake/Modules.cmake)

# In dependency order: a module may use only those before it.
foreach(module core catalog kernel systolic device fabric timeline model graph compiler execute
               training serving profile economics planner decision evidence report commands)
  add_subdirectory(src/flopcast/${module})
endforeach()
add_subdirectory(cli)
add_subdirectory(python)
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()

if(FLOPCAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
endif()

include(GoogleTest)

# One program a module, from the folder of the same name.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(module IN LISTS folders)
  if(NOT TARGET flopcast_${module})
    continue()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cpp)
  add_executable(${module}_tests ${sources})
  target_link_libraries(${module}_tests PRIVATE flopcast_${module} GTest::gtest_main rapidcheck)
  target_include_directories(${module}_tests PRIVATE .)
  target_compile_options(${module}_tests PRIVATE -O0)  # Compiling them takes longer than running.
  flopcast_warnings(${module}_tests)
  gtest_discover_tests(${module}_tests DISCOVERY_MODE PRE_TEST
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    PROPERTIES ENVIRONMENT "FLOPCAST_SHARED=${FLOPCAST_SHARED}"
               ENVIRONMENT_MODIFICATION "RC_PARAMS=set:seed=1")
endforeach()

if(FLOPCAST_FUZZ)
  add_subdirectory(fuzz)
endif()

# Checks of the project as a whole.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(check manual imports install terminal inputs)
  add_test(NAME project.${check} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND Python3::Interpreter tests/project/check_${check}.py $<TARGET_FILE:flopcast>)
  set_tests_properties(project.${check} PROPERTIES ENVIRONMENT FLOPCAST_SANITIZE=${FLOPCAST_SANITIZE})
endforeach()

# Cross-validated error may not get worse. The kernel tables are scored where they are at hand.
set(kernel_tables "")
if(EXISTS ${FLOPCAST_SHARED}/kernels)
  set(kernel_tables --tables ${FLOPCAST_SHARED}/kernels)
endif()
add_test(NAME project.accuracy WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND flopcast validate --limits tests/accuracy/limits.csv ${kernel_tables})

# Libraries come from the system. One that it lacks is downloaded at a pinned release and built here.
include(FetchContent)

# Sets <name>_DOWNLOADED to the folder of its source. SOURCE_ONLY leaves its own build unused.
macro(flopcast_download name repository release)
  message(STATUS "${name} is not installed: using ${repository} at ${release}")
  string(REPLACE SOURCE_ONLY "SOURCE_SUBDIR;no-such-folder" download_settings "${ARGN}")
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${release} GIT_SUBMODULES ""
    ${download_settings})
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR ${name}_DOWNLOADED)
  if(SKBUILD AND NOT download_settings)  # A wheel takes the libraries that it needs, and no more.
    set_property(DIRECTORY ${${name}_DOWNLOADED} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endmacro()

# HEADERS names the folder of a library that needs no build, and TARGET the target to make for it.
macro(flopcast_library name repository release)
  cmake_parse_arguments(LIBRARY "" "HEADERS;TARGET" "" ${ARGN})
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND AND LIBRARY_HEADERS)
    flopcast_download(${name} ${repository} ${release} SOURCE_ONLY)
    add_library(${LIBRARY_TARGET} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${LIBRARY_TARGET} INTERFACE ${${name}_DOWNLOADED}/${LIBRARY_HEADERS})
  elseif(NOT ${name}_FOUND)
    flopcast_download(${name} ${repository} ${release})
  endif()
endmacro()

set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # So that these settings reach the downloaded projects.
set(CMAKE_POLICY_VERSION_MINIMUM 3.5)  # CMake 4 refuses the older of them otherwise.
set(TBB_TEST OFF)
set(TBB_STRICT OFF)
set(TBBMALLOC_BUILD OFF)
set(FMT_SYSTEM_HEADERS ON)
set(FMT_INSTALL ON)  # Flopcast's installed headers include it.
set(INSTALL_GTEST OFF)
set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)

flopcast_library(fmt https://github.com/fmtlib/fmt.git 9.1.0)
flopcast_library(TBB https://github.com/uxlfoundation/oneTBB.git v2021.8.0)
flopcast_library(CLI11 https://github.com/CLIUtils/CLI11.git v2.1.2
  HEADERS include TARGET CLI11::CLI11)
flopcast_library(tomlplusplus https://github.com/marzer/tomlplusplus.git v3.3.0
  HEADERS include TARGET tomlplusplus::tomlplusplus)
flopcast_library(utf8cpp https://github.com/nemtrif/utfcpp.git v3.2.3 HEADERS source TARGET utf8cpp)
flopcast_library(Eigen3 https://gitlab.com/libeigen/eigen.git 3.4.0 HEADERS . TARGET Eigen3::Eigen)
flopcast_library(RapidJSON https://github.com/Tencent/rapidjson.git v1.1.0
  HEADERS include TARGET RapidJSON::headers)
if(RapidJSON_DOWNLOADED)
  set(RAPIDJSON_INCLUDE_DIRS ${RapidJSON_DOWNLOADED}/include)
endif()
# Only its headers: the library is loaded when a model is fetched.
flopcast_library(CURL https://github.com/curl/curl.git curl-7_88_1 HEADERS include TARGET CURL::libcurl)
if(CURL_DOWNLOADED)
  set(CURL_INCLUDE_DIRS ${CURL_DOWNLOADED}/include)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/ArrayLibraries.cmake)

# The server of `flopcast ui`. Its CMake package is not used, since Debian's needs CivetWeb's program.
find_library(CIVETWEB_LIBRARY civetweb)
if(NOT CIVETWEB_LIBRARY)
  flopcast_download(civetweb https://github.com/civetweb/civetweb.git v1.15 SOURCE_ONLY)
  add_library(civetweb STATIC ${civetweb_DOWNLOADED}/src/civetweb.c)
  target_compile_definitions(civetweb PRIVATE NO_SSL NO_CGI NO_FILES)
  target_include_directories(civetweb SYSTEM PUBLIC $<BUILD_INTERFACE:${civetweb_DOWNLOADED}/include>)
  set(CIVETWEB_LIBRARY civetweb)
endif()

# Every page holds a copy of Chart.js, with the licence notice at its head.
find_file(CHARTJS_SCRIPT chart.min.js PATHS /usr/share/javascript/chart.js NO_DEFAULT_PATH)
if(NOT CHARTJS_SCRIPT)
  message(STATUS "Chart.js is not installed: downloading 3.9.1")
  FetchContent_Declare(chartjs URL https://registry.npmjs.org/chart.js/-/chart.js-3.9.1.tgz
    URL_HASH SHA512=468d896cb9af83cde05c5e45e2c9e2690fa54db4afd7c13e4c87f670e7a21f522a7763c614eb5e9be0d4b9f319b02270144ef2c0f3a97d7141c114c6abb761eb)
  FetchContent_MakeAvailable(chartjs)
  set(CHARTJS_SCRIPT ${chartjs_SOURCE_DIR}/dist/chart.min.js)
endif()

if(FLOPCAST_TESTS)
  flopcast_library(GTest https://github.com/google/googletest.git release-1.12.1)
  flopcast_library(rapidcheck https://github.com/emil-e/rapidcheck.git 08b5058)
  flopcast_library(benchmark https://github.com/google/benchmark.git v1.7.1)
endif()

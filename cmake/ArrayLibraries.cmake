# What `flopcast run` needs: libzip for .npz files, and BLIS as its BLAS.

# Debian's libzip has no CMake package.
find_library(ZIP_LIBRARY zip)
find_path(ZIP_INCLUDE_DIR zip.h)
if(ZIP_LIBRARY AND ZIP_INCLUDE_DIR)
  add_library(libzip::zip UNKNOWN IMPORTED)
  set_target_properties(libzip::zip PROPERTIES
    IMPORTED_LOCATION ${ZIP_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ZIP_INCLUDE_DIR})
else()
  # It still needs zlib's headers. NumPy neither encrypts nor compresses in any other way.
  foreach(unwanted BUILD_TOOLS BUILD_REGRESS BUILD_EXAMPLES BUILD_DOC ENABLE_BZIP2 ENABLE_LZMA
                   ENABLE_ZSTD ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL)
    set(${unwanted} OFF CACHE BOOL "")
  endforeach()
  set(BUILD_SHARED_LIBS ON)  # Left to itself, it would cache this for every other library too.
  flopcast_download(libzip https://github.com/nih-at/libzip.git v1.7.3)
  unset(BUILD_SHARED_LIBS)
endif()

# Static and without threads of its own, so that it costs the other commands nothing at start-up.
# Unlike the serial OpenBLAS, it may be called from several threads at once.
find_library(BLIS_LIBRARY NAMES libblis.a PATH_SUFFIXES blis-serial)
find_path(BLIS_INCLUDE_DIR blis.h PATH_SUFFIXES blis-serial blis)
add_library(BLIS::serial STATIC IMPORTED)
if(NOT BLIS_LIBRARY OR NOT BLIS_INCLUDE_DIR)
  include(ExternalProject)
  flopcast_download(blis https://github.com/flame/blis.git 0.9.0 SOURCE_ONLY)
  set(BLIS_LIBRARY ${PROJECT_BINARY_DIR}/blis/lib/libblis.a)
  set(BLIS_INCLUDE_DIR ${PROJECT_BINARY_DIR}/blis/include/blis)
  string(REPLACE aarch64 arm64 blis_family ${CMAKE_SYSTEM_PROCESSOR})
  ExternalProject_Add(blis SOURCE_DIR ${blis_DOWNLOADED}
    CONFIGURE_COMMAND <SOURCE_DIR>/configure --prefix=${PROJECT_BINARY_DIR}/blis ${blis_family}
    BUILD_COMMAND make -j4 INSTALL_COMMAND make install BUILD_BYPRODUCTS ${BLIS_LIBRARY})
  file(MAKE_DIRECTORY ${BLIS_INCLUDE_DIR})
  add_dependencies(BLIS::serial blis)
endif()
set_target_properties(BLIS::serial PROPERTIES
  IMPORTED_LOCATION ${BLIS_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${BLIS_INCLUDE_DIR})

# `cmake --install`: the command, its shell completion and Python half, the libraries with their
# headers, and the package that find_package(flopcast) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH libraries_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(flopcast PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries_from_command}")
install(TARGETS flopcast)
install(DIRECTORY src/flopcast TYPE INCLUDE FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY python/flopcast DESTINATION share/flopcast/package PATTERN __pycache__ EXCLUDE)
install(FILES data/completion/flopcast.bash RENAME flopcast
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES data/completion/flopcast.zsh RENAME _flopcast
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES data/completion/flopcast.fish
  DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES LICENSE TYPE DOC)

# The modules are static, so their user links their libraries too. Appends to `lookups` the line of
# flopcast-config.cmake that makes `target` known there.
function(flopcast_look_up target)
  string(REGEX REPLACE "::.*" "" package ${target})
  get_target_property(type ${target} TYPE)
  get_target_property(imported ${target} IMPORTED)
  if(NOT imported AND NOT target MATCHES ::)  # Built here, by our own rules.
    install(TARGETS ${target} EXPORT flopcast DESTINATION ${CMAKE_INSTALL_LIBDIR}/flopcast)
    return()
  elseif(type STREQUAL INTERFACE_LIBRARY)  # Headers, which only the modules' sources include.
    get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
    string(REGEX REPLACE ".*-NOTFOUND" "" libraries "${libraries}")
    set(line "flopcast_import(${target} ${libraries})")
  elseif(${package}_FOUND OR ${package}_DOWNLOADED)  # A downloaded one installs itself beside us.
    set(line "find_dependency(${package} HINTS \"\${flopcast_prefix}\")")
  else()
    get_target_property(file ${target} IMPORTED_LOCATION)
    cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${file} built_here)
    if(built_here)
      install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/flopcast)
      cmake_path(GET file FILENAME name)
      set(file "\${flopcast_prefix}/${CMAKE_INSTALL_LIBDIR}/flopcast/${name}")
    endif()
    set(line "flopcast_import(${target} \"${file}\")")
  endif()
  set(lookups ${lookups} "${line}" PARENT_SCOPE)
endfunction()

get_property(modules GLOBAL PROPERTY FLOPCAST_MODULES)
foreach(module IN LISTS modules)
  set_target_properties(flopcast_${module} PROPERTIES EXPORT_NAME ${module})
  install(TARGETS flopcast_${module} EXPORT flopcast INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  target_compile_features(flopcast_${module} INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
  get_target_property(linked flopcast_${module} LINK_LIBRARIES)
  foreach(library IN LISTS linked)
    if(TARGET ${library} AND NOT library MATCHES ^flopcast_)
      flopcast_look_up(${library})
    endif()
  endforeach()
endforeach()
list(REMOVE_DUPLICATES lookups)
list(JOIN lookups "\n" lookups)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/flopcast)
install(EXPORT flopcast NAMESPACE flopcast:: FILE flopcast-targets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/flopcast-config.cmake.in cmake/flopcast-config.cmake
  INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(cmake/flopcast-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cmake/flopcast-config.cmake
              ${PROJECT_BINARY_DIR}/cmake/flopcast-config-version.cmake DESTINATION ${package_folder})

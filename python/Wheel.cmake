# The wheel holds the extension, the command, and every library that they need beyond the C and
# C++ runtimes, so that it runs where none of them is installed. OpenSSL and zlib stay the system's:
# Python loads them too, and a second copy under the same name would break its ssl module.
set(python_folder python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
set(command_rpath "$ORIGIN/../flopcast/libraries")  # pip install --target
foreach(site lib/${python_folder}/site-packages lib64/${python_folder}/site-packages
             lib/${python_folder}/dist-packages)
  list(APPEND command_rpath "$ORIGIN/../${site}/flopcast/libraries")
endforeach()
set_target_properties(flopcast PROPERTIES INSTALL_RPATH "${command_rpath}")
set_target_properties(python_extension PROPERTIES INSTALL_RPATH "$ORIGIN/libraries")
foreach(target flopcast python_extension)
  # An RPATH, unlike a RUNPATH, also serves the libraries' own dependencies.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

install(TARGETS flopcast RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(TARGETS python_extension LIBRARY DESTINATION flopcast)
# A wheel cannot hold links, so each library is copied once, under the name that is asked for.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:flopcast>
    RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+|crypto|z)\\.so")
  file(MAKE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/flopcast/libraries")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${CMAKE_INSTALL_PREFIX}/flopcast/libraries/${name}")
  endforeach()
]])

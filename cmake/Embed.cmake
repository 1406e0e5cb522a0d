# Script: writes the files that LIST names into OUTPUT, as the table that FUNCTION returns.
file(STRINGS "${LIST}" paths ENCODING UTF-8)
file(WRITE "${OUTPUT}" "#include \"flopcast/core/builtin.hpp\"\n\nnamespace flopcast {\n"
  "std::span<const BuiltinFile> ${FUNCTION}() {\n  using namespace std::string_view_literals;\n"
  "  static constexpr BuiltinFile files[] = {\n")
foreach(path IN LISTS paths)
  file(READ "${path}" text)
  cmake_path(IS_PREFIX ROOT "${path}" within_root)
  if(within_root)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY "${ROOT}")
  else()
    cmake_path(GET path FILENAME path)
  endif()
  file(APPEND "${OUTPUT}" "{\"${path}\"sv, R\"flopcast_file(${text})flopcast_file\"sv},\n")
endforeach()
file(APPEND "${OUTPUT}" "  };\n  return files;\n}\n}\n")

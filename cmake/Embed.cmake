# Script: writes every file under ROOT into OUTPUT, as the table behind core/builtin.hpp.
file(GLOB_RECURSE paths RELATIVE "${ROOT}" "${ROOT}/*")
list(SORT paths)
file(WRITE "${OUTPUT}" "#include \"flopcast/core/builtin.hpp\"\n\nnamespace flopcast {\n"
  "std::span<const BuiltinFile> builtin_files() {\n  using namespace std::string_view_literals;\n"
  "  static constexpr BuiltinFile files[] = {\n")
foreach(path IN LISTS paths)
  file(READ "${ROOT}/${path}" text)
  file(APPEND "${OUTPUT}" "{\"${path}\"sv, R\"flopcast_file(${text})flopcast_file\"sv},\n")
endforeach()
file(APPEND "${OUTPUT}" "  };\n  return files;\n}\n}\n")

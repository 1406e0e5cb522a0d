flopcast_module(core LIBRARIES TBB::tbb tomlplusplus::tomlplusplus utf8cpp)
target_link_libraries(flopcast_core PUBLIC fmt::fmt)
target_include_directories(flopcast_core SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS})
flopcast_embed(core builtin_files ${PROJECT_SOURCE_DIR}/data ${PROJECT_SOURCE_DIR}/data/*)
if(FLOPCAST_SANITIZE MATCHES undefined)  # RapidJSON 1.1 adds to a null pointer to find its stack empty.
  set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()

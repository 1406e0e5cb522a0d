flopcast_module(report USES decision evidence execute)
flopcast_embed(report web_files ${PROJECT_SOURCE_DIR}/web ${PROJECT_SOURCE_DIR}/web/* ${CHARTJS_SCRIPT})
set_source_files_properties(page.cpp PROPERTIES
  COMPILE_DEFINITIONS FLOPCAST_VERSION="${PROJECT_VERSION}")

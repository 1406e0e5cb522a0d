flopcast_module(commands USES report LIBRARIES ${CIVETWEB_LIBRARY})
set(examples ${PROJECT_SOURCE_DIR}/examples)
flopcast_embed(commands example_files ${examples} ${examples}/decide/*.toml ${examples}/programs/*.hlo)

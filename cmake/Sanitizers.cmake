# FLOPCAST_SANITIZE and FLOPCAST_FUZZ. Any finding ends the program, so that its test fails.
if(FLOPCAST_SANITIZE)
  add_compile_options(-fsanitize=${FLOPCAST_SANITIZE} -fno-sanitize-recover=all -O1 -g1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FLOPCAST_SANITIZE})
  # The library's assertions catch an index that is past the size but within the allocation.
  add_compile_definitions(FLOPCAST_SANITIZED _GLIBCXX_ASSERTIONS)
  if(FLOPCAST_SANITIZE MATCHES thread)
    add_compile_definitions(FLOPCAST_SANITIZED_THREADS)
  endif()
endif()

if(FLOPCAST_FUZZ)
  # Only the readers report coverage: it guides the fuzzers, and would slow the simulations.
  add_compile_options(-fsanitize=fuzzer-no-link
                      -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/tests/fuzz/readers.txt)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()

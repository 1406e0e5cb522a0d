flopcast_module(model USES kernel LIBRARIES ${CMAKE_DL_LIBS})
# Only the headers: hub/http.cpp opens the library when it is needed.
target_include_directories(flopcast_model SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})

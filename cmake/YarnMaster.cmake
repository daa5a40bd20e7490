# The Java application master travels inside the binary.
file(GLOB_RECURSE master_sources CONFIGURE_DEPENDS yarn/*.java)
add_custom_command(
  OUTPUT master_jar.cpp
  COMMAND ${PROJECT_SOURCE_DIR}/yarn/build.sh ${CMAKE_BINARY_DIR}/master_jar.cpp
  DEPENDS ${master_sources} yarn/build.sh tools/embed_master.py
  VERBATIM)
target_sources(fulmar_copy PRIVATE ${CMAKE_BINARY_DIR}/master_jar.cpp)

# In a container, the libraries lie beside the binary.
set_target_properties(fulmar PROPERTIES BUILD_RPATH $ORIGIN)

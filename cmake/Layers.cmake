# fulmar_layer(NAME [LIBRARY...]) builds src/NAME as fulmar_NAME, on top of the layer declared before it.
#
# src/ itself is on no include path. Each layer is reached through a link of its own, so that including a header
# from a higher layer fails to compile.
function(fulmar_layer name)
  set(target fulmar_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${target} STATIC ${sources})

  set(root ${CMAKE_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${root}/${name} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})

  set(precompiled base/precompiled.h)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${name}/precompiled.h)
    set(precompiled ${name}/precompiled.h)
  endif()
  target_precompile_headers(${target} PRIVATE <${precompiled}>)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)

  target_link_libraries(${target} PUBLIC ${fulmar_top_layer} fmt::fmt Threads::Threads PRIVATE ${ARGN})
  set(fulmar_top_layer ${target} PARENT_SCOPE)
endfunction()

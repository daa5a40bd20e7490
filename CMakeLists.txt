cmake_minimum_required(VERSION 3.29)
project(Fulmar VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_MESSAGE_LOG_LEVEL WARNING)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
# Fused multiply-add would make floating-point results depend on the processor.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# From the bottom up. A layer sees only the headers of the layers before it.
fulmar_layer(base spdlog::spdlog)
fulmar_layer(store AWS::aws-checksums aws-cpp-sdk-core CURL::libcurl OpenSSL::Crypto pugixml::pugixml
  ${PROTOBUF_LIBRARY})
fulmar_layer(copy OpenSSL::Crypto PkgConfig::pcre2 pugixml::pugixml)
# The database does not stand on the copy engine.
set(fulmar_top_layer fulmar_store)
fulmar_layer(format hwy::hwy Crc32c::crc32c ${ROARING_LIBRARY})
fulmar_layer(catalog PkgConfig::libpq SQLite3::SQLite3 nlohmann_json::nlohmann_json Crc32c::crc32c)
fulmar_layer(engine hwy::hwy)
fulmar_layer(table Crc32c::crc32c)
fulmar_layer(cluster ArrowFlight::arrow_flight_shared ${GRPC_LIBRARY} absl::log_initialize absl::log_sink_registry
  Crc32c::crc32c OpenSSL::Crypto prometheus-cpp::core)
fulmar_layer(sql duckdb OpenSSL::Crypto PkgConfig::rdkafka)
fulmar_layer(ingest Arrow::arrow_shared Iconv::Iconv PkgConfig::rdkafka ${PROTOBUF_LIBRARY} ${SNAPPY_LIBRARY})
fulmar_layer(server ArrowFlightSql::arrow_flight_sql_shared OpenSSL::SSL prometheus-cpp::core ${PROTOBUF_LIBRARY})
# Nor do the servers stand on the replicator.
set(fulmar_top_layer fulmar_table)
fulmar_layer(replicate PkgConfig::thrift prometheus-cpp::core ZLIB::ZLIB)
target_link_libraries(fulmar_replicate PUBLIC fulmar_copy)
set(fulmar_top_layer fulmar_server)
fulmar_layer(cli Arrow::arrow_shared CLI11::CLI11 PkgConfig::libedit PkgConfig::libpq)
target_link_libraries(fulmar_cli PUBLIC fulmar_replicate)

# These rely on the compiler to vectorise their plain loops.
file(GLOB vector_loops src/sql/native/groups/*.cpp src/sql/native/join/*.cpp src/sql/*/vector_*.cpp
  src/sql/scan/once_per_entry.cpp src/sql/distributed/chunk_codec.cpp src/cluster/narrow_values.cpp)
set_source_files_properties(${vector_loops} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<BOOL:${FULMAR_SANITIZE}>>:-O3>)
target_compile_options(fulmar_format PRIVATE $<$<NOT:$<BOOL:${FULMAR_SANITIZE}>>:-O3>)
target_compile_options(fulmar_engine PRIVATE $<$<NOT:$<BOOL:${FULMAR_SANITIZE}>>:-O3>)
# With sanitizers, GCC reports false uninitialised reads inside <regex>.
target_compile_options(fulmar_ingest PRIVATE $<$<BOOL:${FULMAR_SANITIZE}>:-Wno-maybe-uninitialized>)
target_compile_definitions(fulmar_base PRIVATE FULMAR_VERSION="${PROJECT_VERSION}")
add_executable(fulmar src/cli/main.cpp)
# At each start, the loader seeks some 80,000 symbols in the libraries in turn. Those that have most of them go first.
target_link_options(fulmar PRIVATE "LINKER:--push-state,--no-as-needed" $<TARGET_FILE:duckdb> ${GRPC_CORE_LIBRARY} -lstdc++
  ${PROTOBUF_LIBRARY} $<TARGET_FILE:Arrow::arrow_shared> $<TARGET_FILE:aws-cpp-sdk-core> "LINKER:--pop-state"
  "LINKER:--require-defined=kFulmarReplacesAllocators")
target_link_libraries(fulmar PRIVATE fulmar_cli)

include(cmake/YarnMaster.cmake)
include(cmake/Console.cmake)
include(cmake/Fuzzers.cmake)

add_executable(pruning_bench EXCLUDE_FROM_ALL bench/native/pruning.cpp)
target_link_libraries(pruning_bench PRIVATE fulmar_catalog)

add_library(faulty_disk MODULE EXCLUDE_FROM_ALL tests/faults/faulty_disk.cpp)
target_link_libraries(faulty_disk PRIVATE ${CMAKE_DL_LIBS})

add_library(older_processor MODULE EXCLUDE_FROM_ALL tests/faults/older_processor.cpp)
target_link_libraries(older_processor PRIVATE hwy::hwy)

add_library(jitter MODULE EXCLUDE_FROM_ALL tests/faults/jitter.cpp)

add_library(duckdb_queue OBJECT EXCLUDE_FROM_ALL tests/faults/duckdb_queue.cpp)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize=thread")
  target_link_libraries(fulmar PRIVATE duckdb_queue)
  target_link_options(fulmar PRIVATE "LINKER:--export-dynamic-symbol=_ZN6duckdb*Task*")
endif()

find_package(GTest REQUIRED)
add_subdirectory(tests/unit EXCLUDE_FROM_ALL)

file(GLOB conformance_sources CONFIGURE_DEPENDS tests/conformance/*.cpp)
add_executable(store_conformance EXCLUDE_FROM_ALL ${conformance_sources})
target_include_directories(store_conformance PRIVATE tests/unit)
target_compile_options(store_conformance PRIVATE -O0)
target_link_libraries(store_conformance PRIVATE fulmar_store GTest::gtest)

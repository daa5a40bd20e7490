find_package(absl REQUIRED)
find_package(Arrow REQUIRED)
find_package(ArrowFlightSql REQUIRED)
find_package(AWSSDK REQUIRED COMPONENTS core)
find_package(CLI11 REQUIRED)
find_package(Crc32c REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(GRPC_LIBRARY grpc++ REQUIRED)
find_library(GRPC_CORE_LIBRARY grpc REQUIRED)
find_library(PROTOBUF_LIBRARY protobuf REQUIRED)
find_library(SNAPPY_LIBRARY snappy REQUIRED)
find_library(ROARING_LIBRARY roaring REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(thrift REQUIRED IMPORTED_TARGET thrift)

# Header-only libraries, such as Boost and xxHash, need nothing more than this.
include_directories(SYSTEM ${CMAKE_PREFIX_PATH}/include)

add_library(duckdb SHARED IMPORTED)
set_target_properties(duckdb PROPERTIES IMPORTED_LOCATION ${FULMAR_DUCKDB}/lib/libduckdb.so)
target_include_directories(duckdb INTERFACE
  ${FULMAR_DUCKDB}/source/src/include
  ${FULMAR_DUCKDB}/source/third_party/utf8proc/include
  ${FULMAR_DUCKDB}/source/third_party/yyjson/include)

# Kernels are built for SSE2, SSE4, AVX2 and AVX-512, or for NEON. They assume vectors of a fixed size, which rules out SVE.
target_compile_definitions(hwy::hwy INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_NEON_BF16)")

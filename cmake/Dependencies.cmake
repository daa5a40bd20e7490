find_package(Arrow REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Crc32c REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)

# Header-only libraries, such as Boost and xxHash, need nothing more than this.
include_directories(SYSTEM ${CMAKE_PREFIX_PATH}/include)

add_library(duckdb SHARED IMPORTED)
set_target_properties(duckdb PROPERTIES IMPORTED_LOCATION ${FULMAR_DUCKDB}/lib/libduckdb.so)
target_include_directories(duckdb INTERFACE
  ${FULMAR_DUCKDB}/source/src/include
  ${FULMAR_DUCKDB}/source/third_party/utf8proc/include)

# What building the binary needs. Tools and test services have environments of their own, under tools/.
channels: [conda-forge]
dependencies:
  - gxx=14.4
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - pkg-config
  - libarrow=23.0.1
  - libhwy=1.4
  - xxhash=0.8
  - libcrc32c=1.1
  - libsqlite=3.54
  - libpq=18
  - librdkafka=2.14
  - prometheus-cpp=1.3
  - libboost-headers=1.91
  - nlohmann_json=3.12
  - cli11=2.7
  - spdlog=1.17
  - indicators=2.3
  - libedit
  - libiconv
  - fmt
  - gtest=1.17

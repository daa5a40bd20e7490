// Checks the promises of store/file_system.h on the store that holds a given folder, which must be new.

#include <iostream>

#include "conformance.h"

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  if (count != 2) {
    std::cerr << "usage: store_conformance [GOOGLETEST OPTION...] URL\n";
    return 2;
  }
  fulmar::store::tested_url = arguments[1];
  return RUN_ALL_TESTS();
}

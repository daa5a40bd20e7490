#include <iostream>

#include "base/version.h"

int main() { std::cout << "fulmar " << fulmar::Version() << '\n'; }

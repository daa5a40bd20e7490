#pragma once

#include <string>
#include <string_view>

#include "server/postgres/wire.h"

// A numeric is four 16-bit fields and then its digits in base 10,000, the highest first. The fields are the number of
// digits, the power of 10,000 that the first stands for, the sign, and the decimal places to show. So 12345.6 is
// 3, 1, 0, 1 and the digits 1, 2345, 6000.
namespace fulmar::server::postgres {

// Takes a decimal number, which may have an exponent, or "nan", "inf" or "-inf".
void AppendNumeric(std::string_view text, std::string& out);

std::string ReadNumeric(WireReader& reader);

}  // namespace fulmar::server::postgres

#pragma once

#include <string>
#include <string_view>

#include "sql/value.h"

// Values in PostgreSQL's binary format.
namespace fulmar::server::postgres {

// Appends the value's length, or -1 for NULL, and its bytes. Throws for a date that the format can't hold.
void AppendBinaryField(const sql::Value& value, sql::Type type, std::string& out);

// Throws for bytes that are not a value of the type.
sql::Value ParseBinary(std::string_view bytes, sql::Type type);

}  // namespace fulmar::server::postgres

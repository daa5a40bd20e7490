#pragma once

#include <cstdint>

#include "sql/value.h"

namespace fulmar::server::postgres {

using Oid = uint32_t;

Oid OidOf(sql::Type type);

// kUnknown for a type that has no counterpart here.
sql::Type TypeOf(Oid oid);

// The size of a value in bytes, or -1 if it varies.
int16_t SizeOf(sql::Type type);

// A numeric's precision and scale in PostgreSQL's packing, or -1.
int32_t ModifierOf(sql::Type type);

}  // namespace fulmar::server::postgres

#pragma once

#include <duckdb/planner/expression.hpp>
#include <string>

// For expressions whose values are stored, and so must not depend on who computes them or when.
namespace fulmar::sql {

// Gives a connection of the database's own a time zone that is known to exist, and the Gregorian calendar.
void FixTimeZone(duckdb::ClientContext& context, const std::string& time_zone);

// Whether any part of it has a type with a time zone.
bool MentionsTimeZone(const duckdb::Expression& expression);

// Whether it gives the same value for the same row at any time.
bool IsSteady(const duckdb::Expression& expression);

}  // namespace fulmar::sql

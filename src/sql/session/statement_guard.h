#pragma once

#include <duckdb/main/database.hpp>
#include <duckdb/parser/sql_statement.hpp>

namespace fulmar::sql {

// Throws for a statement that would load code, or let data land in a database that is only in memory. With
// `is_restricted`, also for one that would change the instance that other sessions share.
void CheckStatement(const duckdb::SQLStatement& statement, bool is_restricted);

// Makes the table functions that change or expose the instance fail, however a query reaches them.
void DisableAdministrativeFunctions(duckdb::DatabaseInstance& database);

}  // namespace fulmar::sql

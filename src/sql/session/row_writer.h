#pragma once

#include <memory>

#include "sql/session.h"
#include "sql/session/connection.h"

namespace fulmar::sql {

// Called within a statement that the writer's Finish ends. If the writer is destroyed first, the transaction fails.
std::unique_ptr<RowWriter> MakeRowWriter(Connection& connection, const action::CopyIn& target, const ClientCopy& copy);

}  // namespace fulmar::sql

#pragma once

#include <optional>

#include "ingest/load_options.h"
#include "ingest/rows/receipt.h"
#include "ingest/rows/spool.h"
#include "sql/database.h"

namespace fulmar::ingest {

// Adds the rows in `body` to a table that exists, and they are durable on return. After an exception none has been
// added, and the session is of no further use. `options` name the table and the format, and no file.
// The session is in no transaction. JSON leaves it as it was; the other formats may leave temporary tables in it.
Receipt Deliver(Spool& body, LoadOptions options, const std::optional<IdempotencyKey>& key, sql::Database& database,
                sql::Session& session);

}  // namespace fulmar::ingest

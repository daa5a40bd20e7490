#pragma once

#include <span>

#include "sql/streams/batch_plan.h"
#include "sql/streams/message.h"

namespace fulmar::sql {

// Writes messages to the stream's table or its error table, in the statement that is running, and counts them in
// `progress`. It sets the fault of each that can't be decoded. One that fails in SQL makes it throw.
void WriteMessages(Connection& connection, const StreamDefinition& stream, const BatchPlan& plan,
                   std::span<Message> messages, StreamProgress& progress);

}  // namespace fulmar::sql

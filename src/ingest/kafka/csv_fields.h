#pragma once

#include <memory_resource>
#include <span>

#include "sql/streams/message.h"
#include "sql/streams/options.h"

namespace fulmar::ingest::kafka {

// Sets the fields of each message that is one CSV record, and the fault of each that is not. The fields live in
// `memory`. Each message is parsed by itself, so that an open quote can't swallow the next.
void SplitCsvFields(std::span<sql::Message> messages, const sql::StreamOptions& options,
                    std::pmr::monotonic_buffer_resource& memory);

}  // namespace fulmar::ingest::kafka

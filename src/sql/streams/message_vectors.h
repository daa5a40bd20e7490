#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <span>
#include <string_view>

#include "sql/streams/message.h"

namespace fulmar::sql {

// _partition, _offset, _timestamp and _key.
const duckdb::child_list_t<duckdb::LogicalType>& EnvelopeColumns();
bool IsEnvelopeColumn(const std::string& name);

// Each adds columns to `rows`, which point into the messages.
void AddEnvelopeVectors(std::span<Message* const> messages, duckdb::DataChunk& rows);
void AddBlobVector(std::span<Message* const> messages, std::string_view Message::* bytes, duckdb::DataChunk& rows);

}  // namespace fulmar::sql

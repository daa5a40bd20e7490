#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

struct ArrowArrayStream;

// What a load uses libarrow for.
namespace fulmar::ingest {

// Opens Arrow IPC data, in the file format or the stream format. Each batch is validated as it is read.
void OpenArrow(const std::string& path, ArrowArrayStream& stream);

enum class Compression : uint8_t { kNone, kGzip, kZstd };

// Passes the bytes of a file or a pipe to `consume`. Throws if compressed data is cut short or fails its checksum,
// neither of which DuckDB's readers always notice.
void ReadPieces(const std::filesystem::path& path, Compression compression,
                const std::function<void(std::string_view)>& consume);
// The same for bytes in memory.
void Decompress(std::string_view bytes, Compression compression, const std::function<void(std::string_view)>& consume);

}  // namespace fulmar::ingest

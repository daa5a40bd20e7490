#include "ingest/arrow_files.h"

#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <arrow/util/iterator.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace fulmar::ingest {
namespace {

constexpr int64_t kPieceBytes = 1 << 20;
constexpr int64_t kMostUnpackedBytes = int64_t{2} << 30;
constexpr std::string_view kFileMagic = "ARROW1";

using BatchResult = arrow::Result<std::shared_ptr<arrow::RecordBatch>>;

template <typename T>
T Take(arrow::Result<T> result) {
  if (!result.ok()) throw Error(sqlstate::kBadData, "{}", result.status().message());
  return std::move(result).ValueUnsafe();
}

// Reads front to back, so that it serves pipes too.
class SequentialFile final : public arrow::io::InputStream {
 public:
  explicit SequentialFile(const std::filesystem::path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw Error(sqlstate::kIoError, "{}", std::generic_category().message(errno));
  }
  ~SequentialFile() override { close(descriptor_); }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return arrow::Status::NotImplemented("a pipe has no position"); }

  arrow::Result<int64_t> Read(int64_t size, void* target) override {
    const int64_t count = read(descriptor_, target, size);
    if (count < 0) return arrow::Status::IOError(std::generic_category().message(errno));
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(size));
    ARROW_ASSIGN_OR_RAISE(const int64_t count, Read(size, buffer->mutable_data()));
    ARROW_RETURN_NOT_OK(buffer->Resize(count, /*shrink_to_fit=*/false));
    return std::shared_ptr<arrow::Buffer>(std::move(buffer));
  }

 private:
  int descriptor_;
};

struct Batches {
  std::shared_ptr<arrow::Schema> schema;
  // Gives null at the end.
  std::function<BatchResult()> next;
};

// A compressed buffer states its own size, which a few bytes of input can make any size at all.
arrow::ipc::IpcReadOptions BoundedReading() {
  static arrow::CappedMemoryPool pool(arrow::default_memory_pool(), kMostUnpackedBytes);
  return {.memory_pool = &pool};
}

Batches OpenBatches(const std::string& path) {
  const auto file = Take(arrow::io::ReadableFile::Open(path));
  if (Take(file->ReadAt(0, kFileMagic.size()))->ToString() == kFileMagic) {
    const auto reader = Take(arrow::ipc::RecordBatchFileReader::Open(file, BoundedReading()));
    return {reader->schema(), [reader, index = 0]() mutable -> BatchResult {
              if (index == reader->num_record_batches()) return nullptr;
              return reader->ReadRecordBatch(index++);
            }};
  }
  const auto from_start = Take(arrow::io::ReadableFile::Open(path));
  const auto reader = Take(arrow::ipc::RecordBatchStreamReader::Open(from_start, BoundedReading()));
  return {reader->schema(), [reader] { return reader->Next(); }};
}

void ReadAll(std::shared_ptr<arrow::io::InputStream> source, Compression compression,
             const std::function<void(std::string_view)>& consume) {
  std::unique_ptr<arrow::util::Codec> codec;
  std::shared_ptr<arrow::io::InputStream> input = std::move(source);
  if (compression != Compression::kNone) {
    const auto type = compression == Compression::kGzip ? arrow::Compression::GZIP : arrow::Compression::ZSTD;
    codec = Take(arrow::util::Codec::Create(type));
    input = Take(arrow::io::CompressedInputStream::Make(codec.get(), input));
  }
  std::string piece(kPieceBytes, '\0');
  while (const int64_t count = Take(input->Read(kPieceBytes, piece.data()))) {
    consume({piece.data(), static_cast<size_t>(count)});
  }
}

}  // namespace

void OpenArrow(const std::string& path, ArrowArrayStream& stream) {
  const Batches batches = OpenBatches(path);
  // The reader trusts the offsets in a file, and DuckDB would follow bad ones out of their buffers.
  auto validated = arrow::MakeFunctionIterator([next = batches.next]() -> BatchResult {
    ARROW_ASSIGN_OR_RAISE(auto batch, next());
    if (batch != nullptr) ARROW_RETURN_NOT_OK(batch->ValidateFull());
    return batch;
  });
  const auto reader = Take(arrow::RecordBatchReader::MakeFromIterator(std::move(validated), batches.schema));
  const arrow::Status status = arrow::ExportRecordBatchReader(reader, &stream);
  if (!status.ok()) throw Error(sqlstate::kBadData, "{}", status.message());
}

void ReadPieces(const std::filesystem::path& path, Compression compression,
                const std::function<void(std::string_view)>& consume) {
  ReadAll(std::make_shared<SequentialFile>(path), compression, consume);
}

void Decompress(std::string_view bytes, Compression compression, const std::function<void(std::string_view)>& consume) {
  ReadAll(std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes)), compression, consume);
}

}  // namespace fulmar::ingest

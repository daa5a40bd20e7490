#include "copy/mover.h"

#include <algorithm>

#include "copy/compare.h"
#include "copy/context.h"
#include "copy/stores.h"

namespace fulmar::copy {
namespace {

constexpr size_t kTailBufferBytes = 256 << 10;

// One run of a task. As the source's bytes, it calls the meter, and remembers whether the source is what failed.
class Movement final : public store::Reader {
 public:
  Movement(Stores& stores, const Task& task, const Meter& meter)
      : task_(task), meter_(meter), source_(stores.Of(task.source)), target_(stores.Of(task.target)) {}

  Outcome Run() {
    try {
      task_.append_to ? Append() : Upload();
    } catch (const Error& error) {
      if (is_begun_here_) FailureOf([&] { target_.Abort(outcome_.upload); });
      if (outcome_.read_failure.empty() || error.State() == sqlstate::kCancelled) throw;
    }
    return std::move(outcome_);
  }

  size_t Read(std::span<char> buffer) override {
    if (task_.step_bytes > 0) buffer = buffer.first(std::min(buffer.size(), task_.step_bytes));
    const size_t size = FromSource([&] { return reader_->Read(buffer); });
    if (size > 0) meter_(size);
    read_bytes_ += size;
    if (first_reading_ && read_bytes_ == first_reading_->size && Crc32c() != first_reading_->crc32c) {
      throw Error(store::kChecksumMismatch, "two readings of the end of {} differ", store::ToString(task_.source));
    }
    return size;
  }
  uint32_t Crc32c() const override { return reader_->Crc32c(); }

 private:
  template <typename Action>
  std::invoke_result_t<Action> FromSource(const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      outcome_.read_failure_state = error.State();
      outcome_.read_failure = error.what();
      throw;
    }
  }

  void OpenSource(uint64_t offset, uint64_t size) {
    if (!reader_) reader_ = FromSource([&] { return source_.Open(task_.source.path, task_.status, offset, size); });
  }

  void Append() {
    const uint64_t size = task_.status.size - task_.append_to->size;
    OpenSource(task_.append_to->size, size);
    // No store has a checksum of a tail, so it is read twice, and the second reading must agree before it ends.
    std::vector<char> buffer(kTailBufferBytes);
    for (size_t count = 1; count > 0;) count = FromSource([&] { return reader_->Read(buffer); });
    first_reading_ = std::exchange(reader_, nullptr)->Finished();
    OpenSource(task_.append_to->size, size);
    target_.Append(task_.target.path, *task_.append_to, *this, size);
    target_.SetAttributes(task_.target.path, store::FileKind::kFile, task_.upload.attributes);
    outcome_.is_committed = true;
  }

  void Upload() {
    store::Upload& upload = outcome_.upload = task_.upload;
    const bool is_whole = upload.PartCount() == 1;
    const uint64_t offset = task_.part_index * upload.part_bytes;
    const uint64_t size = std::min(upload.part_bytes, upload.size - offset);
    if (task_.wants_stated_time) FetchStatedTime(upload);
    if (is_whole) {
      if (upload.id.empty()) target_.BeginUpload(upload);
      is_begun_here_ = true;
    }
    if (!CopyInStore(upload, size)) {
      OpenSource(offset, size);
      outcome_.written = target_.WritePart(upload, task_.part_index, *this);
      outcome_.read = reader_->Finished();
    }
    if (is_whole && !target_.Can().needs_sync) {
      target_.Commit(upload, {&outcome_.written, 1});
      outcome_.is_committed = true;
    }
  }

  void FetchStatedTime(store::Upload& upload) {
    std::optional<int64_t> stated;
    // Within a kind of store, the bytes may never be read here.
    if (task_.source.scheme != task_.target.scheme) {
      OpenSource(0, upload.size);
      stated = FromSource([&] { return reader_->StatedTime(); });
    }
    if (!stated) {
      const auto status = FromSource([&] { return source_.Stat(task_.source.path); });
      if (status) stated = status->attributes.modified_ns;
    }
    upload.attributes.modified_ns = ObjectTime(upload.attributes.modified_ns, stated);
  }

  bool CopyInStore(const store::Upload& upload, uint64_t size) {
    // The kernel would copy a whole part at full speed. A bucket's own copies use none of our bandwidth.
    const bool is_limited = task_.step_bytes > 0;
    if (is_limited && target_.Can().has_folders) return false;
    std::optional<store::Part> part;
    try {
      part = target_.CopyPart(upload, task_.part_index, source_, task_.source.path, task_.status);
    } catch (const Error& error) {
      // Reading and writing shows which side is at fault, and needs no account that may do both.
      if (error.State() != sqlstate::kUndefinedFile && error.State() != sqlstate::kPermissionDenied) throw;
    }
    if (!part) return false;
    outcome_.read = outcome_.written = *part;
    if (!is_limited) meter_(size);
    return true;
  }

  const Task& task_;
  const Meter& meter_;
  store::FileSystem& source_;
  store::FileSystem& target_;
  std::unique_ptr<store::FileReader> reader_;
  uint64_t read_bytes_ = 0;
  std::optional<store::Part> first_reading_;
  Outcome outcome_;
  bool is_begun_here_ = false;
};

}  // namespace

Outcome LocalMover::Move(const Task& task, const Meter& meter) { return Movement(stores_, task, meter).Run(); }

}  // namespace fulmar::copy

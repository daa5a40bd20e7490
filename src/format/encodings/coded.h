#pragma once

#include <memory>

#include "format/sequence.h"

namespace fulmar::format {

// What the dictionary and scaled encodings share: codes from zero up that keep the order of the values, so that a
// filter on values becomes a filter on codes.
class CodedSequence : public Sequence {
 public:
  CodedSequence(FooterCursor& footer, size_t size)
      : Sequence(size), greatest_code_(footer.Signed()), codes_(Open(footer, size)) {}

  int64_t At(size_t index) const final { return ValueOfCode(codes_->At(index)); }
  void Prefetch(size_t index) const final { codes_->Prefetch(index); }
  void Decode(size_t block, int64_t* out) const final {
    codes_->Decode(block, out);
    CodesToValues(out, BlockSize(block));
  }
  void Gather(size_t block, Selection rows, int64_t* out) const final {
    codes_->Gather(block, rows, out);
    CodesToValues(out, rows.count);
  }
  BlockFilter Filter(const IntegerSet& values) const final {
    return codes_->Filter(values.Preimage({0, greatest_code_}, [this](int64_t code) { return ValueOfCode(code); }));
  }
  const Sequence& Codes() const final { return *codes_; }

 protected:
  virtual void CodesToValues(int64_t* codes, size_t count) const = 0;
  int64_t GreatestCode() const { return greatest_code_; }

 private:
  int64_t greatest_code_;
  std::unique_ptr<Sequence> codes_;
};

}  // namespace fulmar::format

#include "ingest/transcoder.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/error.h"

namespace fulmar::ingest {
namespace {

constexpr size_t kMostOutputBytesForEachByte = 4;

}  // namespace

Transcoder::Transcoder(std::string encoding)
    : encoding_(std::move(encoding)), converter_(iconv_open("UTF-8", encoding_.c_str())) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) {
    throw Error(sqlstate::kBadParameter, "--encoding {} is not known; try windows-1252, iso-8859-1 or utf-16",
                encoding_);
  }
}

Transcoder::~Transcoder() { iconv_close(converter_); }

std::string_view Transcoder::Convert(std::string_view piece) {
  input_ += piece;
  output_.resize(input_.size() * kMostOutputBytesForEachByte);
  char* input = input_.data();
  size_t input_left = input_.size();
  char* output = output_.data();
  size_t output_left = output_.size();
  const bool is_valid =
      iconv(converter_, &input, &input_left, &output, &output_left) != static_cast<size_t>(-1) || errno == EINVAL;
  line_ += std::count(output_.data(), output, '\n');
  if (!is_valid) Refuse();
  input_.erase(0, input_.size() - input_left);
  return {output_.data(), output};
}

void Transcoder::Finish() const {
  if (!input_.empty()) Refuse();
}

void Transcoder::Refuse() const {
  throw Error(sqlstate::kBadData, "line {} is not valid {}; give the file's --encoding, such as windows-1252 or utf-16",
              line_, encoding_);
}

}  // namespace fulmar::ingest

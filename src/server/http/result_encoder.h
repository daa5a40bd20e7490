#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sql/session.h"

namespace fulmar::server::http {

// Turns one result into the body of an answer, piece by piece.
class ResultEncoder {
 public:
  virtual ~ResultEncoder() = default;

  // May change the batch.
  virtual std::string Rows(sql::Batch& batch) = 0;
  virtual std::string End(const sql::Result& result) = 0;
};

// The columns outlive the encoder.
std::unique_ptr<ResultEncoder> MakeJsonEncoder(const std::vector<sql::Column>& columns);
std::unique_ptr<ResultEncoder> MakeCsvEncoder(const std::vector<sql::Column>& columns);
std::unique_ptr<ResultEncoder> MakeArrowEncoder(const std::vector<sql::Column>& columns);

}  // namespace fulmar::server::http

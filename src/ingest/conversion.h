#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ingest/input.h"
#include "ingest/target_table.h"

namespace fulmar::ingest {

using Inputs = std::vector<std::unique_ptr<Input>>;

// Turns the records of some inputs into rows of given columns, matched by name, and refuses any value that would
// change on the way. Every column of the inputs is among the targets. The inputs outlive it.
class Conversion {
 public:
  Conversion(const LoadContext& context, const Inputs& inputs, std::vector<TargetColumn> targets)
      : context_(context), inputs_(inputs), targets_(std::move(targets)) {}

  const std::vector<TargetColumn>& Targets() const { return targets_; }

  // The rows of all inputs, in order.
  std::string Query() const;

  // Reads the inputs again, slowly, and throws an error with the file, line and column of the first value that the
  // query refuses or that is NULL where none may be. Returns if there is none.
  void ThrowFirstFailure() const;

  // Tells the user of each column that is text because of a few of its values.
  void NoteTextColumns() const;

 private:
  std::vector<std::string> TypesOf(const Input& input) const;
  std::string Expression(const Input& input, const TargetColumn& target) const;
  std::string QueryOf(const Input& input, const std::string& paths) const;
  void ThrowFirstFailure(const Input& input) const;
  std::string WhyText(const TargetColumn& target) const;

  const LoadContext& context_;
  const Inputs& inputs_;
  std::vector<TargetColumn> targets_;
};

}  // namespace fulmar::ingest

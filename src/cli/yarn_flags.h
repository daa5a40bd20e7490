#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "copy/yarn/settings.h"

namespace fulmar::cli {

// The flags of the commands that can run on YARN.
struct YarnFlags {
  std::string engine = "local";
  std::optional<std::string> queue;
  std::optional<unsigned> workers;
  std::vector<std::string> properties;

  // `own`, and after it --engine, --queue, --workers and -D.
  std::vector<Flag> With(std::vector<Flag> own);
  bool IsChosen() const { return engine == "yarn"; }
  // What the flags say, as Hadoop's properties. Throws UsageError.
  copy::yarn::Properties Overrides() const;
};

}  // namespace fulmar::cli

#include "replicate/transfer.h"

namespace fulmar::replicate {

copy::Job MakeJob(const Transfer& transfer) {
  return {.target = transfer.target,
          .roots = transfer.roots,
          .comparison = transfer.comparison,
          .preserve = {.modified_time = true},
          .delete_extra = transfer.delete_extra,
          .replace_clashes = true};
}

}  // namespace fulmar::replicate

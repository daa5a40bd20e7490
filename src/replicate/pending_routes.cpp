#include "replicate/route.h"

namespace fulmar::replicate {

[[gnu::weak]] std::unique_ptr<Route> MakeHiveToFulmarRoute(RouteOptions /*options*/) {
  throw Error(sqlstate::kUnsupported, "a Hive source is not supported");
}

}  // namespace fulmar::replicate

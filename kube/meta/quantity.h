#pragma once

#include <string>

#include "base/json.h"
#include "base/result.h"

namespace rayferry::kube {

// In units of 10^-9. Parsed values are capped as Kubernetes caps them, so sums do not overflow.
__extension__ using Quantity = __int128;
inline constexpr Quantity kOne = 1'000'000'000;

// From a JSON string or number: "500m", "1.5Gi", "1e3", 4.
Result<Quantity> parse_quantity(const Json& value);
// The shortest exact form: "1500m", "2Gi", "8".
std::string format_quantity(Quantity quantity);

}  // namespace rayferry::kube

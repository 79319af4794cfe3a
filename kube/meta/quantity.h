#pragma once

#include "base/json.h"

namespace rayferry::kube {

// A Quantity counts units of 10^-9. Parsed values are capped as Kubernetes caps them, so sums do not
// overflow.
__extension__ using Quantity = __int128;
inline constexpr Quantity kOne = 1'000'000'000;

// Reads a JSON string or number, such as "500m", "1.5Gi", "1e3" or 4.
Result<Quantity> parse_quantity(const Json& value);
// Writes the shortest exact form, such as "1500m", "2Gi" or "8".
std::string format_quantity(Quantity quantity);

}  // namespace rayferry::kube

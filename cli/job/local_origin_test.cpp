#include "cli/job/local_origin.h"

#include <doctest/doctest.h>

namespace rayferry::cli {
namespace {

TEST_CASE("the local port answers Ray's clients and its own pages, and no other site") {
  CHECK(is_from_own_origin({{"Host", "127.0.0.1:8265"}}, 8265));
  CHECK(is_from_own_origin(
      {{"host", "localhost:8265"}, {"Origin", "http://localhost:8265"}, {"Sec-Fetch-Site", "same-origin"}},
      8265));
  for (const char* host :
       {"", "example.com:8265", "localhost.example.com:8265", "127.0.0.1:8266", "127.0.0.1"})
    CHECK_FALSE(is_from_own_origin({{"Host", host}}, 8265));
  for (const char* origin : {"http://example.com", "null", "http://127.0.0.1:8000"})
    CHECK_FALSE(is_from_own_origin({{"Host", "127.0.0.1:8265"}, {"Origin", origin}}, 8265));
  for (const char* site : {"cross-site", "same-site"})
    CHECK_FALSE(is_from_own_origin({{"Host", "127.0.0.1:8265"}, {"Sec-Fetch-Site", site}}, 8265));
}

}  // namespace
}  // namespace rayferry::cli

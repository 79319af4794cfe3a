// These properties must hold for any input to the parsers. hack/fuzz runs them under libFuzzer, and
// FUZZ_TARGET picks one.
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <map>

#include "base/chrono.h"
#include "base/text.h"
#include "base/yaml.h"
#include "kube/client/watch_framer.h"
#include "kube/meta/quantity.h"
#include "kube/meta/selector.h"
#include "kubeconfig/address.h"
#include "kubeconfig/load.h"

namespace rayferry {
namespace {

void require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "broken property: {}\n", property);
  std::abort();
}

template <typename T>
bool accepted(const Result<T>& result) {
  require(result || (!result.error().empty() && printable(result.error()) == result.error()),
          "an error is one printable line");
  return static_cast<bool>(result);
}

void fuzz_kubeconfig(std::string_view text) {
  // The Host's other functions are empty, so touching a file throws.
  const kubeconfig::Host host{.getenv = [](const std::string&) { return std::string(); }};
  const auto result = kubeconfig::load_untrusted(host, text, "secret").connection;
  if (!accepted(result)) return;
  require(result->certificate_authority.file.empty() && result->client_certificate.file.empty() &&
              result->client_key.file.empty() && result->token.file.empty() && !result->exec,
          "a Secret names no file and no program");
  require(result->server.scheme == "https" && !result->insecure_skip_tls_verify &&
              result->basic_auth.empty() && !kubeconfig::is_link_local(result->server.host),
          "a Secret's server is reached safely");
  std::string sent = result->server.host + result->server.path + result->token.data;
  for (const auto& [name, value] : result->impersonation_headers) sent += name + value;
  require(sent.find_first_of("\r\n") == std::string::npos, "no setting can start a header of its own");
}

void fuzz_yaml(std::string_view text) {
  const auto value = parse_yaml(text);
  if (!accepted(value)) return;
  const std::string written = to_yaml(*value);
  // U+FFFD replaces a noncharacter, so such text cannot read back the same.
  if (written.find("\uFFFD") != std::string::npos) return;
  const auto again = parse_yaml(written);
  require(again && *again == *value, "written YAML reads back the same");
}

void fuzz_json(std::string_view text) {
  const auto value = Json::parse(text);
  if (!accepted(value)) return;
  const auto again = Json::parse(value->dump());
  require(again && *again == *value, "written JSON reads back the same");
}

void fuzz_selector(std::string_view text) {
  const auto selector = kube::Selector::parse(text);
  if (!accepted(selector) || trim(text).empty()) return;
  const Json labels = R"({"a": "b", "n": "5"})"_json;
  const auto twice = kube::Selector::parse(fmt::format("{0},{0}", text));
  require(twice && twice->matches(labels) == selector->matches(labels), "saying it twice changes nothing");
}

void fuzz_quantity(std::string_view text) {
  const auto quantity = kube::parse_quantity(text);
  if (!accepted(quantity)) return;
  const auto again = kube::parse_quantity(kube::format_quantity(*quantity));
  require(again && *again == *quantity, "a written quantity reads back the same");
}

void fuzz_duration(std::string_view text) {
  if (const auto time = parse_time(text)) format_micro_time(*time);
  const auto duration = parse_duration(text);
  if (!accepted(duration)) return;
  const auto again = parse_duration(format_duration(*duration));
  require(again && *again == *duration, "a written duration reads back the same");
}

std::pair<std::vector<std::string>, bool> framed(std::string_view stream, std::size_t piece_size) {
  kube::WatchFramer framer(64);
  std::vector<std::string> lines;
  for (std::size_t start = 0; start < stream.size(); start += piece_size) {
    // The piece is a copy, so that the sanitizer reports any use of it after this iteration.
    const std::string piece(stream.substr(start, piece_size));
    framer.feed(piece);
    while (const auto line = framer.next()) lines.emplace_back(*line);
  }
  return {lines, framer.overflowed()};
}

void fuzz_watch(std::string_view stream) {
  for (const std::size_t piece_size : {1, 2, 7, 64}) {
    require(framed(stream, piece_size) == framed(stream, stream.size()),
            "events do not depend on the pieces");
  }
}

}  // namespace
}  // namespace rayferry

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rayferry;
  static const std::map<std::string_view, void (*)(std::string_view)> kTargets = {
      {"duration", fuzz_duration}, {"json", fuzz_json},         {"kubeconfig", fuzz_kubeconfig},
      {"quantity", fuzz_quantity}, {"selector", fuzz_selector}, {"watch", fuzz_watch},
      {"yaml", fuzz_yaml}};
  static const char* const kName = std::getenv("FUZZ_TARGET");
  require(kName != nullptr && kTargets.contains(kName), "FUZZ_TARGET names a target");
  kTargets.at(kName)({reinterpret_cast<const char*>(data), size});
  return 0;
}

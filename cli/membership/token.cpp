#include "cli/membership/token.h"

#include "base/base64.h"

namespace rayferry::cli {
namespace {

constexpr std::string_view kAccountAnnotation = "kubernetes.io/service-account.name";
// An API server puts this label on a token's Secret when it first sees the token.
constexpr std::string_view kLastUsedLabel = "kubernetes.io/legacy-token-last-used";
// One replica has switched by then, and the others watch the same Secret.
constexpr Duration kTimeForOtherReplicas = 2s;

}  // namespace

Result<std::string> WorkerToken::obtain(bool renew) {
  const auto all = Client{view_.session(), worker_, "the worker"}.list(
      kube::kSecrets, {.ns = kube::ns(secret_.object), .fields = "type=" + secret_.object["type"].str()});
  if (!all) return Error{all.error()};
  std::ranges::copy_if(*all, std::back_inserter(others_), [&](const Json& secret) {
    return made_by_join(secret) && kube::annotation(secret, kAccountAnnotation) ==
                                       kube::annotation(secret_.object, kAccountAnnotation);
  });
  std::ranges::stable_sort(others_, {}, kube::created);
  if (!others_.empty() && renew) {
    secret_.object.set({"metadata", "name"},
                       kube::name(secret_.object) + "-" + short_hash(kube::uid(others_.back())));
  } else if (!others_.empty()) {
    secret_.object.set({"metadata", "name"}, kube::name(others_.back()));
  }
  std::erase_if(others_, [&](const Json& other) { return kube::name(other) == kube::name(secret_.object); });
  if (const auto made = editor_.ensure(worker_, secret_); !made) return Error{made.error()};
  const Json filled = await_secret([](const Json& secret) { return !secret["data"]["token"].str().empty(); });
  if (filled) return from_base64(filled["data"]["token"].str()).value_or("");
  return Error{"the worker has put no token in the Secret " + kube::key(secret_.object).str() +
               "; check its kube-controller-manager, and run this again"};
}

Result<> WorkerToken::await_use() {
  if (!await_secret([](const Json& secret) { return !kube::label(secret, kLastUsedLabel).empty(); }))
    return Error{
        "the controller has not used the new token, so the old one stays valid; see the controller's log, "
        "and run this again"};
  view_.session().sleep(kTimeForOtherReplicas);
  return {};
}

Result<> WorkerToken::revoke_others() {
  for (const Json& other : others_) {
    if (auto removed = editor_.remove(worker_, {kube::kSecrets, other}, made_by_join); !removed)
      return removed;
  }
  return {};
}

Json WorkerToken::await_secret(const std::function<bool(const Json&)>& test) {
  Session& session = view_.session();
  for (const Instant deadline = session.loop().now() + view_.timeout(); session.loop().now() < deadline;
       session.sleep(100ms)) {
    const kube::Reply secret = session.call(worker_, kube::get(kube::kSecrets, kube::key(secret_.object)));
    if (secret.ok() && test(secret.body)) return secret.body;
  }
  return {};
}

}  // namespace rayferry::cli

#include "kube/packed_json.h"

#include <array>
#include <utility>

namespace rayferry::kube {
namespace {

// A ring of parsed documents. A ticket is good until the ring has gone round once.
class Recent {
 public:
  std::uint64_t add(Json document) {
    slots_[next_ % kSize] = std::move(document);
    return next_++;
  }
  Json* find(std::uint64_t ticket) { return next_ - ticket <= kSize ? &slots_[ticket % kSize] : nullptr; }
  bool aging(std::uint64_t ticket) const { return next_ - ticket > kSize / 2; }

 private:
  static constexpr std::size_t kSize = 256;
  std::array<Json, kSize> slots_;
  std::uint64_t next_ = kSize + 1;  // So that ticket 0 is never good.
};

// Points at the ring while the thread has one: a static cache is destroyed later than it.
thread_local Recent* ring = nullptr;

Recent& recent() {
  struct Owner {
    Owner() { ring = &instance; }
    ~Owner() { ring = nullptr; }
    Recent instance;
  };
  thread_local Owner owner;
  return owner.instance;
}

}  // namespace

PackedJson::PackedJson(const Json& document) : text_(document.dump()), ticket_(recent().add(document)) {}

PackedJson::~PackedJson() { shed(); }

void PackedJson::shed() {
  if (Json* parsed = ring != nullptr ? ring->find(ticket_) : nullptr) *parsed = nullptr;
  ticket_ = 0;
}

PackedJson::PackedJson(PackedJson&& other) noexcept
    : text_(std::move(other.text_)), ticket_(std::exchange(other.ticket_, 0)) {}

PackedJson& PackedJson::operator=(PackedJson&& other) noexcept {
  text_.swap(other.text_);
  std::swap(ticket_, other.ticket_);
  return *this;
}

Json PackedJson::unpack() const {
  Json* parsed = recent().find(ticket_);
  if (parsed != nullptr && !recent().aging(ticket_)) return *parsed;
  Json document = parsed != nullptr ? std::exchange(*parsed, nullptr) : *Json::parse(text_);
  ticket_ = recent().add(document);
  return document;
}

}  // namespace rayferry::kube

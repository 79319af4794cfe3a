#include "kube/meta/packed_json.h"

#include <list>
#include <utility>

namespace rayferry::kube {

struct PackedJson::Parsed {
  Json document;
  std::size_t bytes = 0;  // This is the size of the text.
  std::list<std::shared_ptr<Parsed>>::iterator place;
};

// Owns the parsed documents, and drops those that were used least recently.
class PackedJson::Recent {
 public:
  static Recent& of_thread() {
    thread_local Recent instance;
    return instance;
  }

  std::weak_ptr<Parsed> add(Json document, std::size_t bytes) {
    while (!all_.empty() && bytes_ + bytes > kMaxBytes) drop(*all_.front());
    bytes_ += bytes;
    // With make_shared, the memory would stay allocated for as long as the weak pointer exists.
    const auto place = all_.emplace(all_.end(), new Parsed{std::move(document), bytes});
    (*place)->place = place;
    return *place;
  }
  void touch(const Parsed& parsed) { all_.splice(all_.end(), all_, parsed.place); }
  void drop(const Parsed& parsed) {
    bytes_ -= parsed.bytes;
    all_.erase(parsed.place);
  }

 private:
  // This is enough for the objects of about a thousand active jobs.
  static constexpr std::size_t kMaxBytes = 4 << 20;
  std::list<std::shared_ptr<Parsed>> all_;
  std::size_t bytes_ = 0;
};

PackedJson::PackedJson(const Json& document)
    : text_(document.dump()), parsed_(Recent::of_thread().add(document, text_.size())) {}

void PackedJson::shed() {
  if (const auto parsed = std::exchange(parsed_, {}).lock()) Recent::of_thread().drop(*parsed);
}

PackedJson& PackedJson::operator=(PackedJson&& other) noexcept {
  text_.swap(other.text_);
  parsed_.swap(other.parsed_);
  return *this;
}

Json PackedJson::unpack() const {
  if (const auto parsed = parsed_.lock()) {
    Recent::of_thread().touch(*parsed);
    return parsed->document;
  }
  Json document = *Json::parse(text_);
  parsed_ = Recent::of_thread().add(document, text_.size());
  return document;
}

}  // namespace rayferry::kube

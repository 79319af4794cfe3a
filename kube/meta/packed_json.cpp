#include "kube/meta/packed_json.h"

#include <fmt/core.h>

#include <list>
#include <map>
#include <utility>

namespace rayferry::kube {

std::size_t text_size(const Json& document) {
  if (document.is_string()) return document.str().size() + 2;
  if (document.type() == Json::Type::kInteger) return fmt::formatted_size("{}", document.integer());
  if (!document.is_object() && !document.is_array()) return 4;
  std::size_t size = 1;
  for (const Json& item : document.items()) size += text_size(item) + 1;
  for (const auto& [key, value] : document.members()) size += key.size() + text_size(value) + 4;
  return std::max<std::size_t>(size, 2);
}

struct PackedJson::Parsed {
  Json document;
  const PackedJson* owner;
  std::list<Parsed>::iterator place;
};

// Owns the parsed documents, and packs those that were used least recently.
class PackedJson::Recent {
 public:
  static Recent& of_thread() {
    thread_local Recent instance;
    return instance;
  }

  // A static object may own documents, and outlives this one.
  ~Recent() {
    for (const Parsed& parsed : all_) parsed.owner->parsed_ = nullptr;
  }

  void add(const PackedJson& owner, Json document) {
    while (!all_.empty() && bytes_ + owner.size_ > kMaxBytes) pack(*all_.front().owner);
    bytes_ += owner.size_;
    const auto place = all_.insert(all_.end(), {std::move(document), &owner});
    place->place = place;
    owner.parsed_ = &*place;
  }
  void touch(const PackedJson& owner) { all_.splice(all_.end(), all_, owner.parsed_->place); }
  void pack(const PackedJson& owner) {
    const Json& document = owner.parsed_->document;
    if (!owner.text_) owner.text_ = compressors_[document["kind"].str()].compress(document.dump());
    drop(owner);
  }
  void drop(const PackedJson& owner) {
    bytes_ -= owner.size_;
    all_.erase(std::exchange(owner.parsed_, nullptr)->place);
  }

 private:
  // This is enough for the objects of a few hundred jobs that are starting or ending.
  static constexpr std::size_t kMaxBytes = 8 << 20;
  std::list<Parsed> all_;
  std::size_t bytes_ = 0;
  std::map<std::string, Compressor> compressors_;  // Objects of one kind have most of their text in common.
};

PackedJson::PackedJson(Json document, std::size_t size) : size_(size) {
  Recent::of_thread().add(*this, std::move(document));
}

PackedJson::~PackedJson() {
  if (parsed_ != nullptr) Recent::of_thread().drop(*this);
}

void PackedJson::shed() const {
  if (parsed_ != nullptr) Recent::of_thread().pack(*this);
}

Json PackedJson::unpack() const {
  Recent& recent = Recent::of_thread();
  parsed_ != nullptr ? recent.touch(*this)
                     : recent.add(*this, *Json::parse(text_.decompress(), {.truncate_deep_values = true}));
  return parsed_->document;
}

}  // namespace rayferry::kube

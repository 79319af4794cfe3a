// Json to and from text, through RapidJSON.
#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/reader.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <ostream>
#include <stdexcept>

#include "base/json.h"
#include "base/text.h"

namespace rayferry {
namespace {

// An API server stores 10,000 levels, and a list or a watch event adds a few.
constexpr int kMaxStoredDepth = 10'010;

// A finished value, and what identifies its content.
struct Part {
  Json value;
  std::size_t hash = 0;
  std::size_t bytes = 0;  // Roughly, of its text.
};

std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }
std::size_t mixed(std::size_t hash, std::size_t more) { return std::rotl(hash ^ more, 23) * 0x9E3779B1 + 1; }

// Most of a Kubernetes object is what its last version held. So a small string, array or object that this
// thread has parsed of late is shared and not built again, and two versions compare quickly.
template <typename Matches, typename Make>
Part shared(std::size_t hash, std::size_t bytes, const Matches& matches, const Make& make) {
  constexpr std::size_t kMostBytes = 2048;
  thread_local std::array<Part, 2048> recent;
  if (bytes > kMostBytes) return {make(), hash, bytes};
  Part& slot = recent[hash % recent.size()];
  if (slot.hash != hash || !matches(slot.value)) slot = {make(), hash, bytes};
  return slot;
}

// Values pile up on one stack, so that each array and object is allocated once, at its final size. The text
// is parsed in place, so its keys stay valid.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(Json::Omit omit, std::string_view items_key, const std::function<void(Json)>& on_item, bool escapes)
      : escapes_(escapes), omit_(omit), items_key_(items_key), on_item_(on_item) {
    values_.reserve(32);
    keys_.reserve(32);
    open_.reserve(16);
  }
  Json take() { return std::move(values_.back().value); }
  const std::string& refusal() const { return refusal_; }

  bool Null() { return omitted() || add({nullptr, hash_of("null"), 4}); }
  bool Bool(bool value) { return omitted() || add({value, value ? 1U : 2U, 4}); }
  // RapidJSON's own conversion misreads some numbers, such as 0e100.
  bool RawNumber(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(start, size);
    const auto whole = parse_integer(text);
    Json number = whole ? Json(*whole) : Json(std::strtod(std::string(text).c_str(), nullptr));
    if (!number) return refuse("JSON holds a number that is too large");
    return omitted() || add({std::move(number), ~hash_of(text), size});
  }
  bool String(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(start, size);
    if (!whole_characters(text)) return false;
    const auto matches = [&](const Json& known) { return known.is_string() && known.str() == text; };
    return omitted() || add(shared(hash_of(text), size + 2, matches, [&] { return Json(text); }));
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (!whole_characters({text, size})) return false;
    if (omitting_at_ != 0) return true;
    if (omits({text, size})) {
      omitting_at_ = depth_;
    } else {
      keys_.emplace_back(text, size);
    }
    return true;
  }
  bool StartObject() {
    const bool cuts = !omit_.key.empty();
    if (cuts && omitting_at_ == 0 && depth_ == Json::kMaxDepth) {
      add({nullptr, hash_of("null"), 4});
      omitting_at_ = depth_;
    }
    if (omitting_at_ == 0) open_.push_back({values_.size(), keys_.size()});
    const int limit = cuts ? kMaxStoredDepth : Json::kMaxDepth;
    return ++depth_ <= limit || refuse(fmt::format("JSON is nested deeper than {} levels", limit));
  }
  bool StartArray() {
    if (depth_ == 1)
      in_items_ = on_item_ && omitting_at_ == 0 && !keys_.empty() && keys_.back() == items_key_;
    return StartObject();
  }
  bool EndObject(rapidjson::SizeType /*count*/) {
    --depth_;
    if (omitted()) return true;
    const auto values = std::span(values_).subspan(open_.back().value);
    const auto keys = std::span(keys_).subspan(open_.back().key);
    const auto matches = [&](const Json& known) {
      const auto is_given = [&](const Json::Member& member) {
        const auto key = std::ranges::find(keys, member.key);
        return key != keys.end() && values[key - keys.begin()].value == member.value;
      };
      return known.is_object() && known.members().size() == keys.size() &&
             std::ranges::all_of(known.members(), is_given);
    };
    return close('{', matches, [&] {
      std::vector<Json::Member> members;
      members.reserve(keys.size());
      for (std::size_t i = 0; i < keys.size(); ++i) {
        members.push_back({std::string(keys[i]), std::move(values[i].value)});
      }
      return Json::object(std::move(members));
    });
  }
  bool EndArray(rapidjson::SizeType /*count*/) {
    if (--depth_ == 1) in_items_ = false;
    if (omitted()) return true;
    const auto values = std::span(values_).subspan(open_.back().value);
    const auto matches = [&](const Json& known) {
      return known.is_array() && std::ranges::equal(known.items(), values, {}, {}, &Part::value);
    };
    return close('[', matches, [&] {
      std::vector<Json> items;
      items.reserve(values.size());
      for (Part& item : values) items.push_back(std::move(item.value));
      return Json::array(std::move(items));
    });
  }

 private:
  // Where the contents of an unfinished array or object start.
  struct Start {
    std::size_t value;
    std::size_t key;
  };

  bool refuse(std::string cause) {
    refusal_ = std::move(cause);
    return false;
  }
  // RapidJSON turns an escaped low surrogate that stands alone into invalid UTF-8.
  bool whole_characters(std::string_view text) {
    if (!escapes_) return true;
    for (auto at = text.find('\xED'); at < text.size() - 1; at = text.find('\xED', at + 1)) {
      if (static_cast<unsigned char>(text[at + 1]) >= 0xA0) return refuse("JSON holds half a surrogate pair");
    }
    return true;
  }
  bool omits(std::string_view key) const {
    if (key != omit_.key || key.empty()) return false;
    const std::size_t first_key = open_.back().key;
    return first_key > 0 && keys_[first_key - 1] == omit_.parent;
  }
  // Whether the value that has just ended is left out.
  bool omitted() {
    if (omitting_at_ == 0) return false;
    if (omitting_at_ == depth_) omitting_at_ = 0;
    return true;
  }
  bool add(Part part) {
    if (in_items_ && depth_ == 2) {
      on_item_(std::move(part.value));
    } else {
      values_.push_back(std::move(part));
    }
    return true;
  }
  template <typename Matches, typename Make>
  bool close(std::size_t hash, const Matches& matches, const Make& make) {
    const Start start = open_.back();
    std::size_t bytes = 2;
    for (const std::string_view key : std::span(keys_).subspan(start.key)) {
      hash = mixed(hash, hash_of(key));
      bytes += key.size();
    }
    for (const Part& part : std::span(values_).subspan(start.value)) {
      hash = mixed(hash, part.hash);
      bytes += part.bytes;
    }
    Part container = shared(hash, bytes, matches, make);
    keys_.resize(start.key);
    values_.resize(start.value);
    open_.pop_back();
    return add(std::move(container));
  }

  bool escapes_;  // The text holds a \u.
  Json::Omit omit_;
  std::string_view items_key_;
  const std::function<void(Json)>& on_item_;
  bool in_items_ = false;
  std::string refusal_;
  std::vector<Part> values_;
  std::vector<std::string_view> keys_;
  std::vector<Start> open_;
  int depth_ = 0;
  int omitting_at_ = 0;  // The depth of the member that is being left out, if any.
};

// The text's size if it is all UTF-8. Much faster than RapidJSON's check, since it passes over ASCII in
// words.
std::size_t first_invalid_byte(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    std::uint64_t word = ~std::uint64_t{0};
    if (text.size() - at >= sizeof word) std::memcpy(&word, text.data() + at, sizeof word);
    if ((word & 0x8080808080808080) == 0) {
      at += sizeof word;
      continue;
    }
    rapidjson::MemoryStream in(text.data() + at, text.size() - at);
    if (unsigned code_point = 0; !rapidjson::UTF8<>::Decode(in, &code_point)) return at;
    at += in.Tell();
  }
  return text.size();
}

Error not_json(std::size_t at, std::string_view why) {
  return Error{fmt::format("not JSON at byte {}: {}", at, why)};
}

template <typename Writer>
void write(Writer& out, const Json& value) {
  const auto size = [](const std::string& text) { return static_cast<rapidjson::SizeType>(text.size()); };
  switch (value.type()) {
    case Json::Type::kNull:
      out.Null();
      break;
    case Json::Type::kBool:
      out.Bool(value.boolean());
      break;
    case Json::Type::kInteger:
      out.Int64(value.integer());
      break;
    case Json::Type::kReal:
      out.Double(value.real());
      break;
    case Json::Type::kString:
      out.String(value.str().data(), size(value.str()));
      break;
    case Json::Type::kArray:
      out.StartArray();
      for (const Json& item : value.items()) write(out, item);
      out.EndArray();
      break;
    case Json::Type::kObject:
      out.StartObject();
      for (const auto& [key, member] : value.members()) {
        out.Key(key.data(), size(key));
        write(out, member);
      }
      out.EndObject();
      break;
  }
}

}  // namespace

Result<Json> Json::parse(std::string_view text, Omit omit) { return parse_items(text, {}, omit, nullptr); }

Result<Json> Json::parse_items(std::string_view text, std::string_view key, Omit omit,
                               const std::function<void(Json)>& on_item) {
  if (const std::size_t at = first_invalid_byte(text); at < text.size()) return not_json(at, "invalid UTF-8");
  std::string copy(text);
  rapidjson::InsituStringStream in(copy.data());
  Builder builder(omit, key, on_item, text.find("\\u") != std::string_view::npos);
  rapidjson::Reader reader;
  const auto result =
      reader.Parse<rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag>(in, builder);
  if (!builder.refusal().empty()) return Error{builder.refusal()};
  if (result.IsError()) return not_json(result.Offset(), rapidjson::GetParseError_En(result.Code()));
  if (in.Tell() < text.size()) return not_json(in.Tell(), "a NUL character");
  return builder.take();
}

std::string Json::dump() const {
  rapidjson::StringBuffer buffer(nullptr, 4096);
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  write(writer, *this);
  return {buffer.GetString(), buffer.GetSize()};
}

std::string Json::pretty() const {
  rapidjson::StringBuffer buffer;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> writer(buffer);
  writer.SetIndent(' ', 2);
  write(writer, *this);
  return {buffer.GetString(), buffer.GetSize()};
}

std::ostream& operator<<(std::ostream& out, const Json& value) { return out << value.dump(); }

Json operator""_json(const char* text, std::size_t size) {
  auto parsed = Json::parse({text, size});
  if (!parsed) throw std::invalid_argument(parsed.error());
  return *parsed;
}

}  // namespace rayferry

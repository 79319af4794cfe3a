// Json to and from text, through RapidJSON.
#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/reader.h>
#include <rapidjson/writer.h>

#include <cmath>
#include <cstdlib>
#include <ostream>
#include <stdexcept>

#include "base/json.h"
#include "base/text.h"

namespace rayferry {
namespace {

// Values pile up on one stack, so that each array and object is allocated once, at its final size.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(Json::Omit omit, std::string_view items_key, const std::function<void(Json)>& on_item)
      : omit_(omit), items_key_(items_key), on_item_(on_item) {
    values_.reserve(32);
    keys_.reserve(32);
    open_.reserve(16);
  }
  Json take() { return std::move(values_.back()); }
  const std::string& refusal() const { return refusal_; }

  bool Null() { return add(nullptr); }
  bool Bool(bool value) { return add(value); }
  // RapidJSON's own conversion misreads some numbers, such as 0e100.
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (const auto whole = parse_integer({text, size})) return add(*whole);
    const double real = std::strtod(std::string(text, size).c_str(), nullptr);
    return std::isfinite(real) ? add(real) : refuse("JSON holds a number that is too large");
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (!whole_characters({text, size})) return false;
    return add(std::string_view(text, size));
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
    if (omitting_at_ == 0) open_.push_back({values_.size(), keys_.size()});
    return ++depth_ <= Json::kMaxDepth ||
           refuse(fmt::format("JSON is nested deeper than {} levels", Json::kMaxDepth));
  }
  bool StartArray() {
    if (depth_ == 1)
      in_items_ = on_item_ && omitting_at_ == 0 && !keys_.empty() && keys_.back() == items_key_;
    return StartObject();
  }
  bool EndObject(rapidjson::SizeType /*count*/) {
    --depth_;
    if (omitted()) return true;
    const auto [first_value, first_key] = open_.back();
    std::vector<Json::Member> members;
    members.reserve(keys_.size() - first_key);
    for (std::size_t i = 0; first_key + i < keys_.size(); ++i) {
      members.push_back({std::move(keys_[first_key + i]), std::move(values_[first_value + i])});
    }
    keys_.resize(first_key);
    return close(Json::object(std::move(members)));
  }
  bool EndArray(rapidjson::SizeType /*count*/) {
    if (--depth_ == 1) in_items_ = false;
    if (omitted()) return true;
    const auto first = values_.begin() + static_cast<std::ptrdiff_t>(open_.back().value);
    return close(Json::array(
        std::vector<Json>(std::make_move_iterator(first), std::make_move_iterator(values_.end()))));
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
  template <typename T>
  bool add(T value) {
    if (omitted()) return true;
    if (in_items_ && depth_ == 2) {
      on_item_(std::move(value));
    } else {
      values_.emplace_back(std::move(value));
    }
    return true;
  }
  bool close(Json container) {
    values_.resize(open_.back().value);
    open_.pop_back();
    return add(std::move(container));
  }

  Json::Omit omit_;
  std::string_view items_key_;
  const std::function<void(Json)>& on_item_;
  bool in_items_ = false;
  std::string refusal_;
  std::vector<Json> values_;
  std::vector<std::string> keys_;
  std::vector<Start> open_;
  int depth_ = 0;
  int omitting_at_ = 0;  // The depth of the member that is being left out, if any.
};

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
  rapidjson::MemoryStream in(text.data(), text.size());
  Builder builder(omit, key, on_item);
  rapidjson::Reader reader;
  const auto result =
      reader.Parse<rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseValidateEncodingFlag>(in,
                                                                                                  builder);
  if (!builder.refusal().empty()) return Error{builder.refusal()};
  if (result.IsError()) {
    return Error{
        fmt::format("not JSON at byte {}: {}", result.Offset(), rapidjson::GetParseError_En(result.Code()))};
  }
  if (in.Tell() < text.size()) return Error{fmt::format("not JSON at byte {}: a NUL character", in.Tell())};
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

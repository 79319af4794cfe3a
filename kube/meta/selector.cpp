#include "kube/meta/selector.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace rayferry::kube {
namespace {

// A word is alphanumeric at both ends, and holds only alphanumeric characters and `punctuation`.
bool is_word(std::string_view text, std::string_view punctuation) {
  const auto alphanumeric = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  return !text.empty() && alphanumeric(text.front()) && alphanumeric(text.back()) &&
         std::ranges::all_of(text, [&](char c) {
           return alphanumeric(c) || contains(punctuation, {&c, 1});
         });
}

bool is_label_key(std::string_view text) {
  const auto [prefix, name] = cut(text, "/");
  if (prefix.size() == text.size()) return !text.empty() && is_label_value(text);
  return is_object_name(prefix) && !name.empty() && is_label_value(name);
}

}  // namespace

class Selector::Parser {
 public:
  explicit Parser(std::string_view text) : rest_(trim(text)) {}

  Result<Selector> selector() {
    Selector result;
    if (rest_.empty()) return result;
    do {
      auto next = requirement();
      if (!next) return Error{next.error()};
      result.requirements_.push_back(std::move(*next));
    } while (skip(","));
    if (!rest_.empty()) return expected("a comma");
    return result;
  }

 private:
  Result<Requirement> requirement() {
    const bool absent = skip("!");
    const std::string key = word();
    if (key.empty()) return expected("a label key");
    if (!is_label_key(key)) return Error{in_quotes(key) + " is not a label key"};
    if (absent) return Requirement{key, Operator::kAbsent};
    if (rest_.empty() || rest_.starts_with(',')) return Requirement{key, Operator::kExists};
    if (skip("==") || skip("=")) return checked({key, Operator::kIn, {word()}});
    if (skip("!=")) return checked({key, Operator::kNotIn, {word()}});
    if (skip(">")) return checked({key, Operator::kGreater, {word()}});
    if (skip("<")) return checked({key, Operator::kLess, {word()}});

    const std::string name = word();
    if (name != "in" && name != "notin") {
      return Error{fmt::format("expected =, !=, in, notin, > or < after {}", in_quotes(key))};
    }
    Requirement set{key, name == "in" ? Operator::kIn : Operator::kNotIn};
    if (!skip("(")) return expected("\"(\"");
    do {
      set.values.push_back(word());
    } while (skip(","));
    if (!skip(")")) return expected("a comma or \")\"");
    return checked(std::move(set));
  }

  static Result<Requirement> checked(Requirement requirement) {
    const bool compares = requirement.op == Operator::kGreater || requirement.op == Operator::kLess;
    for (const std::string& value : requirement.values) {
      if (!is_label_value(value)) return Error{in_quotes(value) + " is not a label value"};
      if (compares && !parse_integer(value)) return Error{in_quotes(value) + " is not a whole number"};
    }
    return requirement;
  }

  bool skip(std::string_view symbol) {
    if (!rest_.starts_with(symbol)) return false;
    rest_ = trim(rest_.substr(symbol.size()));
    return true;
  }

  std::string word() {
    std::string taken(rest_.substr(0, rest_.find_first_of(" \t\r\n=!<>(),")));
    skip(taken);
    return taken;
  }

  Error expected(std::string_view what) const {
    return Error{fmt::format("expected {} at {}", what, rest_.empty() ? "the end" : in_quotes(rest_))};
  }

  std::string_view rest_;
};

Result<Selector> Selector::parse(std::string_view text) { return Parser(text).selector(); }

bool Selector::matches(const Json& labels) const {
  return std::ranges::all_of(requirements_, [&](const auto& one) { return one.met_by(labels[one.key]); });
}

bool Selector::Requirement::met_by(const Json& label) const {
  if (!label.is_string()) return op == Operator::kAbsent || op == Operator::kNotIn;
  if (op == Operator::kGreater || op == Operator::kLess) {
    const auto number = parse_integer(label.str());
    const auto bound = parse_integer(values.front());
    return number && (op == Operator::kGreater ? number > bound : number < bound);
  }
  const bool listed = std::find(values.begin(), values.end(), label.str()) != values.end();
  return op == Operator::kExists || op == (listed ? Operator::kIn : Operator::kNotIn);
}

bool is_label_value(std::string_view text) {
  return text.empty() || (text.size() <= 63 && is_word(text, "-_."));
}

bool is_object_name(std::string_view text) {
  if (text.size() > 253 || !is_word(text, "-.") || lower(text) != text) return false;
  for (; !text.empty(); text = cut(text, ".").second) {
    if (!is_word(cut(text, ".").first, "-")) return false;
  }
  return true;
}

}  // namespace rayferry::kube

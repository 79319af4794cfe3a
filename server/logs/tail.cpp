#include "server/logs/tail.h"

#include <zlib.h>

#include <tuple>

#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"

namespace rayferry::server {
namespace {

// A small tail is charged this much, which bounds the number of copies that the budget has to list.
constexpr std::size_t kMinTailCost = 4 << 10;
constexpr std::size_t kBytesPerSecondOfPause = 64 << 10;

std::string deflated(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  const int result = compress(reinterpret_cast<Bytef*>(bytes.data()), &size,
                              reinterpret_cast<const Bytef*>(text.data()), text.size());
  bytes.resize(result == Z_OK ? size : 0);
  return bytes;
}

std::optional<std::string> inflated(std::string_view bytes) {
  uLongf size = kMaxTailBytes;
  std::string text(size, '\0');
  const int result = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  if (result != Z_OK) return std::nullopt;
  text.resize(size);
  return text;
}

// The rest begins with a whole line, unless that would cost more than half of it.
void cut_tail(LogTail& tail, std::size_t max) {
  if (tail.text.size() <= max) return;
  const std::size_t first = tail.text.size() - max;
  const std::size_t newline = tail.text.find('\n', first - 1);
  tail.text.erase(0, newline < first + max / 2 ? newline + 1 : first);
  tail.cut = true;
}

// Returns how many bytes of whole lines the end of `text` shares with the beginning of `lines`.
std::size_t shared_lines(std::string_view text, std::string_view lines) {
  while (!lines.empty() &&
         last_lines(text, std::ranges::count(lines, '\n') + !lines.ends_with('\n')) != lines)
    lines.remove_suffix(last_lines(lines, 1).size());
  return lines.size();
}

void add_note(std::string& text, std::string_view note) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  text.append("[rayferry: ").append(note).append("]\n");
}

// The UID keeps the patch off a later copy of the same name.
kube::Request mark_tail(const kube::Key& key, const std::string& uid, const char* label, Json packed) {
  Json metadata = Json().set("uid", uid);
  metadata.set({"labels", kTailMark}, label).set({"annotations", kTailMark}, std::move(packed));
  return kube::merge_patch(adapter::kRayJobs, key, Json().set("metadata", metadata));
}

}  // namespace

void LogTail::append(std::string_view piece) {
  text += piece;
  size += piece.size();
  if (text.size() > 2 * kMaxTailBytes) cut_tail(*this, kMaxTailBytes);
}

Duration pause_between_reads(int earlier_reads, std::size_t bytes) {
  return backoff(earlier_reads, 2s, 1min) + std::chrono::seconds(bytes / kBytesPerSecondOfPause);
}

std::string pack_tail(LogTail tail) {
  for (std::size_t max = kMaxTailBytes;;) {
    cut_tail(tail, max);
    std::string packed = Json::object({{"run", tail.run},
                                       {"zlib", to_base64(deflated(tail.text))},
                                       {"size", static_cast<std::int64_t>(tail.size)},
                                       {"cut", tail.cut},
                                       {"early", tail.early}})
                             .dump();
    if (packed.size() <= kMaxPackedTailBytes) return packed;
    // It aims a little low, so that one more round is usually enough.
    max = tail.text.size() * kMaxPackedTailBytes / packed.size() * 19 / 20;
  }
}

std::optional<LogTail> saved_tail(const Json& copy, const std::string& run) {
  const auto packed = Json::parse(kube::annotation(copy, kTailMark));
  if (!packed || (*packed)["run"] != run) return std::nullopt;
  const auto text = inflated(from_base64((*packed)["zlib"].str()).value_or(""));
  const std::int64_t size = (*packed)["size"].integer();
  if (!text || std::cmp_less(size, text->size())) return std::nullopt;
  return LogTail{run, *text, static_cast<std::size_t>(size), (*packed)["cut"].boolean(),
                 (*packed)["early"].boolean()};
}

bool tail_was_dropped(const Json& copy) { return kube::label(copy, kTailMark) == "dropped"; }

kube::Request save_tail(const Json& copy, const std::string& packed, bool succeeded) {
  return mark_tail(kube::key(copy), kube::uid(copy), succeeded ? "succeeded" : "failed", packed);
}

std::string show_tail(const std::optional<LogTail>& tail, std::string_view status_lines,
                      std::optional<std::int64_t> last) {
  std::string text = tail ? tail->text : std::string(status_lines);
  const bool early = tail && tail->early;
  if (early && !status_lines.empty()) {
    const std::size_t shared = shared_lines(text, status_lines);
    if (shared == 0) add_note(text, "output may be missing here; the rest is from the job's status");
    text += status_lines.substr(shared);
  }
  const std::string_view wanted = last ? last_lines(text, *last) : std::string_view(text);
  std::string shown;
  if (wanted.size() == text.size() && (!tail || tail->cut)) {
    add_note(shown, tail ? "earlier output was not saved"
                         : "the output has gone, except for these last lines in the job's status");
  }
  shown += wanted;
  if (early && status_lines.empty())
    add_note(shown, "this was read while the job ran; any later output has gone with its Ray cluster");
  return shown;
}

TailEntry TailEntry::of(const Json& copy) {
  return {kube::key(copy), kube::uid(copy), kube::label(copy, kTailMark) == "failed", adapter::end_time(copy),
          tail_cost(kube::annotation(copy, kTailMark))};
}

std::size_t tail_cost(std::string_view packed) {
  return std::clamp(packed.size(), kMinTailCost, kMaxPackedTailBytes);
}

std::vector<TailEntry> tails_to_drop(std::vector<TailEntry> tails, std::size_t budget) {
  std::size_t used = 0;
  for (const TailEntry& tail : tails) used += tail.cost;
  if (used <= budget) return {};
  std::ranges::sort(tails, {}, [](const TailEntry& tail) { return std::tie(tail.failed, tail.ended); });
  std::size_t count = 0;
  while (used > budget / 10 * 9) used -= tails[count++].cost;
  tails.resize(count);
  return tails;
}

kube::Request drop_tail(const TailEntry& tail) { return mark_tail(tail.key, tail.uid, "dropped", nullptr); }

}  // namespace rayferry::server

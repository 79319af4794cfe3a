#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/file.h"
#include "cli/submit/folder.h"

namespace rayferry::cli {

Result<std::string> pack_folder(const std::filesystem::path& folder,
                                const std::vector<FolderEntry>& entries) {
  std::string packed;
  const auto append = [](archive*, void* to, const void* bytes, std::size_t size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  const auto failure = [&] {
    return Error{std::string("cannot pack the folder: ") + archive_error_string(writer.get())};
  };
  // This format takes any bytes in a name, whatever the locale is.
  archive_write_set_format_gnutar(writer.get());
  archive_write_add_filter_gzip(writer.get());
  archive_write_set_filter_option(writer.get(), "gzip", "timestamp", nullptr);
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  if (archive_write_open(writer.get(), &packed, nullptr, append, nullptr) != ARCHIVE_OK) return failure();

  for (const auto& [path, status, size] : entries) {
    const bool is_file = is_regular_file(status);
    const Result<std::string> content = is_file ? read_file_within(folder / path, kMaxFolderBytes) : "";
    if (!content) return Error{content.error()};
    if (content->size() != size)
      return Error{path + " has changed while the folder was being read; try again"};
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_copy_pathname(entry.get(), path.c_str());
    archive_entry_set_filetype(entry.get(), is_file ? AE_IFREG : AE_IFDIR);
    archive_entry_set_perm(entry.get(),
                           static_cast<mode_t>(status.permissions() & std::filesystem::perms::all));
    archive_entry_set_size(entry.get(), std::ssize(*content));
    if (archive_write_header(writer.get(), entry.get()) != ARCHIVE_OK ||
        archive_write_data(writer.get(), content->data(), content->size()) != std::ssize(*content))
      return failure();
  }
  if (archive_write_close(writer.get()) != ARCHIVE_OK) return failure();
  return packed;
}

}  // namespace rayferry::cli

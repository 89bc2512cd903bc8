#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "formats/field_rows.h"
#include "formats/las/las.h"
#include "formats/las/laz.h"
#include "formats/las/plan.h"
#include "formats/store_number.h"

namespace pointmill {
namespace las {
namespace {

[[noreturn]] void fail_misfit(const Dimension& dimension, double value, int format) {
  if (dimension.name == "classification") {
    fail(
        "LAS point format {} has the classes 0 to {}, and not {}; map the classes to those, or "
        "write a .ply file",
        format, format < first_wide_format ? 31 : 255, value);
  }
  fail("the LAS field '{}' cannot hold {}; write a .ply file", dimension.name, value);
}

/// Puts a field's numbers, from the point `first` on, into `records`.
void store(const Plan& plan, const Plan::Store& entry, std::int64_t first, std::string& records) {
  const auto& [field, dimension] = entry;
  const std::size_t stride = plan.record_size;
  const auto count = static_cast<std::int64_t>(records.size() / stride);
  char* to = records.data() + dimension.at;
  std::vector<double> values(count);
  if (field.type == dimension.type && dimension.bits == 0 && !dimension.scaled()) {
    auto* numbers = reinterpret_cast<char*>(values.data());
    field.copy(first, count, numbers);
    return with_type(field.type, [&](auto zero) {
      for (std::int64_t at = 0; at < count; ++at) {
        std::memcpy(to + at * stride, numbers + at * sizeof zero, sizeof zero);
      }
    });
  }
  field.gather(first, count, values.data());
  for (std::int64_t at = 0; at < count; ++at) {
    double value = values[at];
    if (dimension.scaled()) value = std::rint((value - dimension.offset) / dimension.scale);
    if (!dimension.holds(value)) fail_misfit(dimension, values[at], plan.format);
    char* place = to + at * stride;
    if (dimension.bits > 0) {
      const int mask = ((1 << dimension.bits) - 1) << dimension.shift;
      *place = static_cast<char>((*place & ~mask) | static_cast<int>(value) << dimension.shift);
    } else {
      store_number(dimension.type, value, place);
    }
  }
}

void make_records(const Plan& plan, const PointTable& table, std::int64_t first, std::int64_t count,
                  std::string& records) {
  records.assign(count * plan.record_size, '\0');
  for (const Plan::Copy& copy : plan.copies) {
    for (std::int64_t at = 0; at < count; ++at) {
      const char* from = table.las->records + table.file_row(first + at) * table.las->record_size;
      std::memcpy(records.data() + at * plan.record_size + copy.to, from + copy.from, copy.size);
    }
  }
  for (const Plan::Store& entry : plan.stores) store(plan, entry, first, records);
}

/// The header's counts and bounds, from the records as they are written.
class Inventory {
 public:
  void take(const Plan& plan, std::string_view records) {
    const int return_mask = plan.format < first_wide_format ? 7 : 15;
    for (; !records.empty(); records.remove_prefix(plan.record_size)) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        const auto step = load_unaligned<std::int32_t>(records.data() + 4 * axis);
        low_[axis] = count_ == 0 ? step : std::min(low_[axis], step);
        high_[axis] = count_ == 0 ? step : std::max(high_[axis], step);
      }
      ++by_return_[records[14] & return_mask];
      ++count_;
    }
  }

  void fill(int format, std::string& header) const {
    const bool is_wide = slot::minor_version.get(header) >= 4;
    for (std::size_t index = 0; index < by_return_.size(); ++index) {
      const std::uint32_t count = index == 0 ? count_ : by_return_[index];
      const bool has_legacy = format < first_wide_format || !is_wide;
      if (index <= 5) slot::legacy_counts.set(header, has_legacy ? count : 0, index);
      if (is_wide) slot::counts.set(header, count, index);
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const double scale = slot::scale.get(header, axis);
      const double one = low_[axis] * scale + slot::offset.get(header, axis);
      const double other = high_[axis] * scale + slot::offset.get(header, axis);
      slot::bounds.set(header, count_ > 0 ? std::max(one, other) : 0, 2 * axis);
      slot::bounds.set(header, count_ > 0 ? std::min(one, other) : 0, 2 * axis + 1);
    }
  }

 private:
  std::uint32_t count_ = 0;
  std::array<std::uint32_t, 16> by_return_{};
  std::array<std::int32_t, 3> low_{};
  std::array<std::int32_t, 3> high_{};
};

/// Whether the record is untrue of the new file, or is written anew.
bool is_outdated(const Vlr& vlr, const PointTable& table) {
  const bool is_lax_index = vlr.user == "LAStools" && vlr.id == 30;
  return vlr.describes_compression() || vlr.describes_extra_bytes() || vlr.user == "copc" ||
         (is_lax_index && table.selection);
}

std::vector<std::string> vlrs_of(const Plan& plan, const Layout& source, const PointTable& table) {
  std::string descriptors;
  for (const Attribute& attribute : plan.attributes) descriptors += attribute.descriptor;
  if (descriptors.size() > 65535) fail("it has too many extra bytes for LAS; write a .ply file");
  std::vector<std::string> vlrs;
  const auto describe = [&](std::string_view title) {
    if (!descriptors.empty()) vlrs.push_back(format_vlr("LASF_Spec", 4, title, descriptors));
    descriptors.clear();
  };
  for (const Vlr& vlr : source.vlrs) {
    if (vlr.describes_extra_bytes()) describe(vlr.bytes.substr(22, 32));
    if (!is_outdated(vlr, table)) vlrs.emplace_back(vlr.bytes);
  }
  describe("Extra bytes");
  return vlrs;
}

/// Writes what follows the points, and tells the header where.
void write_tail(AtomicFile& file, const Layout& source, const PointTable& table,
                std::string& header) {
  const auto write = [&](std::string_view bytes) {
    if (bytes.data() == source.waveform.data()) slot::waveform_start.set(header, file.size());
    // Waveforms can be larger than the points.
    for (constexpr std::size_t part = 16 << 20; !bytes.empty();
         bytes.remove_prefix(std::min(part, bytes.size()))) {
      file.write(bytes.substr(0, part));
      table.release();
    }
  };
  const int minor = slot::minor_version.get(header);
  if (minor < 3) return;
  slot::waveform_start.set(header, 0);
  const std::uint64_t start = file.size();
  std::uint32_t count = 0;
  for (const Vlr& evlr : source.evlrs) {
    if (is_outdated(evlr, table)) continue;
    write(evlr.bytes);
    ++count;
  }
  if (!source.waveform.empty() && slot::waveform_start.get(header) == 0) write(source.waveform);
  if (minor < 4) return;
  slot::evlr_start.set(header, count > 0 ? start : 0);
  slot::evlr_count.set(header, count);
}

void warn_of_losses(const Layout& source, std::vector<std::string>& warnings) {
  constexpr int external_waveform_bit = 4;
  if (source.find("copc", 1) != nullptr) {
    warnings.emplace_back("COPC's index is not written; PDAL's writers.copc makes a new one");
  }
  if (point_formats[source.format].wave != 0 &&
      (slot::global_encoding.get(source.header) & external_waveform_bit) != 0) {
    warnings.emplace_back("its waveforms are in a .wdp file; copy that under the output's name");
  }
  if (!source.compressed && source.points.find_first_not_of(
                                '\0', source.count * source.record_size) != std::string::npos) {
    warnings.emplace_back("the bytes after its last point belong to no record, and are left out");
  }
}

std::vector<std::string> write(const ScanOutput& output, bool compress) {
  const PointTable& table = output.table;
  const Layout nothing;
  const Layout& source = table.las ? *table.las : nothing;
  Plan plan = table.las ? plan_rewrite(output) : plan_conversion(output);
  if (table.las) warn_of_losses(source, plan.warnings);
  if (!output.added.empty() && plan.header[25] < 4) {
    plan.warnings.emplace_back(
        "before LAS 1.4, PDAL reads the new fields only with --readers.las.use_eb_vlr=true");
  }
  if (plan.record_size > 65535) fail("its points are too large for LAS; write a .ply file");

  AtomicFile file(output.path);
  std::optional<Compressor> compressor;
  std::vector<std::string> vlrs = vlrs_of(plan, source, table);
  if (compress) vlrs.push_back(compressor.emplace(plan.format, plan.record_size, file).vlr());
  std::string& header = plan.header;
  file.write(header);
  for (const std::string& vlr : vlrs) file.write(vlr);
  file.write(source.padding);
  slot::header_size.set(header, static_cast<std::uint16_t>(header.size()));
  slot::points_start.set(header, static_cast<std::uint32_t>(file.size()));
  slot::vlr_count.set(header, static_cast<std::uint32_t>(vlrs.size()));
  slot::point_format.set(header, plan.format | (compress ? compressed_bit : 0));
  slot::record_size.set(header, static_cast<std::uint16_t>(plan.record_size));

  if (compressor) compressor->start();
  Inventory inventory;
  write_blocks(
      table,
      [&](std::int64_t first, std::int64_t count, std::string& records) {
        make_records(plan, table, first, count, records);
      },
      [&](std::string_view records) {
        inventory.take(plan, records);
        compressor ? compressor->write(records) : file.write(records);
      });
  if (compressor) compressor->finish();

  write_tail(file, source, table, header);
  inventory.fill(plan.format, header);
  file.overwrite(0, header);
  file.commit();
  return std::move(plan.warnings);
}

}  // namespace
}  // namespace las

std::vector<std::string> write_las(const ScanOutput& output) { return las::write(output, false); }
std::vector<std::string> write_laz(const ScanOutput& output) { return las::write(output, true); }

}  // namespace pointmill

#include "pointmill/scan.h"

#include "api/scan_access.h"
#include "base/fail.h"
#include "engine/number_types.h"
#include "engine/tensors.h"
#include "formats/npy_fields.h"
#include "formats/scan_file.h"

namespace pointmill {

Scan Scan::read(const std::filesystem::path& path, const ReadOptions& options) {
  return detail::ScanAccess::wrap<Scan>(read_scan_file(path, options));
}

Scan Scan::from_arrays(const std::vector<NamedTensor>& arrays, const ReadOptions& options,
                       void* stream) {
  const TensorOptions on_stream{stream};
  const TensorQueue queue(on_stream);
  const auto make = [&] {
    PointTable table{.format = "arrays"};
    std::vector<NamedArray> copies;
    for (const auto& [name, values] : arrays) {
      check_tensor(values, name);
      const NumberType type = info_of(values.type).format ? NumberType::float32 : values.type;
      const auto items = static_cast<std::size_t>(count_of(values.shape));
      const std::span<char> room = table.allocate(items * size_of(type));
      queue.copy(values, {room.data(), type, values.shape});
      copies.push_back({name,
                        {.members = {{.type = info_of(type).stored}},
                         .item_size = static_cast<std::size_t>(size_of(type)),
                         .shape = values.shape,
                         .items = items,
                         .data = {room.data(), room.size()}}});
    }
    try {
      add_named_arrays(std::move(copies), options.columns, table);
    } catch (const Error& error) {
      fail("cannot make a scan: {}", error.what());
    }
    return table;
  };
  return detail::ScanAccess::wrap<Scan>(make_scan("the scan in memory", options, make));
}

bool Scan::recognises(const std::filesystem::path& path) { return is_scan_file(path); }

std::int64_t Scan::size() const { return data_->size; }

std::vector<std::string> Scan::fields() const {
  std::vector<std::string> names(data_->fields.size());
  std::ranges::transform(data_->fields, names.begin(), &Field::name);
  return names;
}

TensorView Scan::field(const std::string& name) const {
  const Field& field = data_->require(name, "was asked for");
  const TensorOptions options;
  TensorView values = TensorQueue(options).result({}, {size()}, number_type_of(field.type));
  field.copy(0, size(), static_cast<char*>(values.data));
  return values;
}

}  // namespace pointmill

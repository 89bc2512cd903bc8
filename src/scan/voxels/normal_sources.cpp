#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "formats/column_names.h"
#include "formats/mesh.h"
#include "recipe/object_recipe.h"
#include "scan/survey.h"
#include "scan/voxels/normals.h"

namespace pointmill {
namespace {

constexpr std::array<std::string_view, 3> normal_fields{"nx", "ny", "nz"};

bool is_normal_field(std::string_view name) { return std::ranges::count(normal_fields, name) > 0; }

/// The median over a sample of those that are finite and not 0. It is 0 if there are none.
double usual_normal_length(const PointTable& table) {
  const std::array fields{table.find("nx"), table.find("ny"), table.find("nz")};
  if (std::ranges::count(fields, nullptr) > 0) return 0;
  std::vector<double> lengths;
  for (std::int64_t row = 0; row < table.size; row += table.size / 256 + 1) {
    const double length = std::hypot((*fields[0])[row], (*fields[1])[row], (*fields[2])[row]);
    if (std::isfinite(length) && length > 0) lengths.push_back(length);
    table.release_after_row();
  }
  std::ranges::sort(lengths);
  return lengths.empty() ? 0 : lengths[lengths.size() / 2];
}

/// Each face counts by its area. Returns whether there was any.
bool add_face_normals(PointTable& table) {
  if (!table.walk_faces) return false;
  const std::vector<Field> axes = coordinates_of(table);
  const auto position = [&](std::int64_t vertex) {
    if (vertex < 0 || vertex >= table.size) {
      fail("a face has the vertex {}, and there are {}", vertex, table.size);
    }
    return std::array{axes[0][vertex], axes[1][vertex], axes[2][vertex]};
  };
  VertexNormals normals(table.size, table);
  bool any = false;
  table.walk_faces([&](std::span<const std::int64_t> corners) {
    for (std::size_t last = 2; last < corners.size(); ++last) {
      const std::array fan{corners[0], corners[last - 1], corners[last]};
      any |= normals.add_triangle(fan, {position(fan[0]), position(fan[1]), position(fan[2])});
    }
  });
  if (!any) return false;
  std::erase_if(table.fields, [](const Field& field) { return is_normal_field(field.name); });
  normals.finish();
  return true;
}

}  // namespace

PointTable with_standard_normals(PointTable table) {
  for (Field& field : table.fields) {
    const std::size_t prefix = field.name.starts_with("scalar_") ? 7 : 0;
    const std::string name(standard_name(std::string_view(field.name).substr(prefix)));
    if (is_normal_field(name) && table.find(name) == nullptr) field.name = name;
  }
  return table;
}

PointTable with_normals_for(PointTable table, RecipeData& recipe, const FrameOptions& frame,
                            std::vector<std::string>& warnings) try {
  if (!recipe.grid ||
      std::ranges::count(recipe.features, Feature::Kind::normal, &Feature::kind) == 0) {
    return table;
  }
  table = with_standard_normals(std::move(table));
  const double length = usual_normal_length(table);
  if (length > 0 && std::abs(length - 1) > 0.1) {
    warnings.push_back(fmt::format(
        "its normals are about {:.3g} long, where models learn from unit vectors; scale them",
        length));
  }
  // STL has no place for the normals of vertices, so its reader has made them.
  if (length > 0 && !table.format.starts_with("STL")) {
    table.notes.emplace_back("its normals are read from the file");
  } else if (std::ranges::any_of(frame.fill, is_normal_field, &FrameOptions::Fill::field)) {
    return table;
  } else if (length > 0 || add_face_normals(table)) {
    table.notes.emplace_back("its normals are taken from its faces");
  } else {
    for (Feature& feature : recipe.features) {
      if (feature.kind == Feature::Kind::normal) feature.field.clear();
    }
    table.notes.push_back(fmt::format(
        "it has no normals, so they are estimated from neighbours, and face {} its middle; a model "
        "that learnt from other normals may do worse",
        is_for_objects(recipe) ? "away from" : "towards"));
  }
  return table;
} catch (const Error& error) {
  fail("cannot take normals from the faces of '{}': {}; export it again", table.name, error.what());
}

}  // namespace pointmill

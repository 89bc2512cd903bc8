#include "onnx/reader.h"

#include "base/fail.h"
#include "onnx/wire.h"

// The field numbers are those of onnx.proto.
namespace pointmill::onnx {
namespace {

using Reader = protozero::pbf_reader;

// Reading recurses into subgraphs, so a file must not choose how deep the stack gets.
constexpr int max_nesting = 32;

Graph read_graph(std::string_view message, int depth);

std::string read_domain(Reader& reader) {
  std::string domain = reader.get_string();
  return domain == "ai.onnx" ? "" : domain;
}

/// The last field of that number in a message, where it is a message or a string.
std::optional<std::string_view> find_bytes(std::string_view message, std::uint32_t number) {
  std::optional<std::string_view> found;
  for_each_field(message, [&](Reader& reader) {
    if (reader.tag_and_type() != bytes_field(number)) return false;
    found = get_bytes(reader);
    return true;
  });
  return found;
}

void read_integers(Reader& reader, std::vector<std::int64_t>& integers) {
  if (reader.wire_type() == protozero::pbf_wire_type::varint) {
    integers.push_back(reader.get_int64());
    return;
  }
  for (const std::int64_t integer : reader.get_packed_int64()) integers.push_back(integer);
}

StoredTensor read_tensor(std::string_view message) {
  StoredTensor tensor{.message = message};
  for_each_field(message, [&](Reader& reader) {
    switch (reader.tag_and_type()) {
      case varint_field(1):
      case bytes_field(1): read_integers(reader, tensor.shape); break;
      case varint_field(2): tensor.type = static_cast<DataType>(reader.get_int32()); break;
      case bytes_field(8): tensor.name = reader.get_string(); break;
      default: return false;
    }
    return true;
  });
  return tensor;
}

Attribute read_attribute(std::string_view message, int depth) {
  Attribute attribute;
  for_each_field(message, [&](Reader& reader) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): attribute.name = reader.get_string(); break;
      case float_field(2):
      case float_field(7): attribute.reals.push_back(reader.get_float()); break;
      case bytes_field(7):
        for (const float real : reader.get_packed_float()) attribute.reals.push_back(real);
        break;
      case varint_field(3):
      case varint_field(8):
      case bytes_field(8): read_integers(reader, attribute.integers); break;
      case bytes_field(4): attribute.text = reader.get_string(); break;
      case bytes_field(5): attribute.tensor = read_tensor(get_bytes(reader)); break;
      case bytes_field(6):
        attribute.graph = std::make_shared<Graph>(read_graph(get_bytes(reader), depth + 1));
        break;
      case bytes_field(21): attribute.reference = reader.get_string(); break;
      default: return false;
    }
    return true;
  });
  return attribute;
}

Node read_node(std::string_view message, int depth) {
  Node node;
  for_each_field(message, [&](Reader& reader) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): node.inputs.push_back(reader.get_string()); break;
      case bytes_field(2): node.outputs.push_back(reader.get_string()); break;
      case bytes_field(3): node.name = reader.get_string(); break;
      case bytes_field(4): node.type = reader.get_string(); break;
      case bytes_field(5):
        node.attributes.push_back(read_attribute(get_bytes(reader), depth));
        break;
      case bytes_field(7): node.domain = read_domain(reader); break;
      case bytes_field(8): node.overload = reader.get_string(); break;
      default: return false;
    }
    return true;
  });
  return node;
}

Dimension read_dimension(std::string_view message) {
  Dimension dimension{.name = std::string(find_bytes(message, 2).value_or(""))};
  for_each_field(message, [&](Reader& reader) {
    if (reader.tag_and_type() != varint_field(1)) return false;
    // Some converters write -1 or 0 for a dynamic size.
    if (const std::int64_t size = reader.get_int64(); size > 0) dimension.size = size;
    return true;
  });
  return dimension;
}

std::vector<Dimension> read_shape(std::string_view message) {
  std::vector<Dimension> shape;
  for_each_field(message, [&](Reader& reader) {
    if (reader.tag_and_type() != bytes_field(1)) return false;
    shape.push_back(read_dimension(get_bytes(reader)));
    return true;
  });
  return shape;
}

ValueInfo read_value_info(std::string_view message) {
  ValueInfo info{.name = std::string(find_bytes(message, 1).value_or(""))};
  const auto tensor_type = find_bytes(find_bytes(message, 2).value_or(""), 1);
  for_each_field(tensor_type.value_or(""), [&](Reader& reader) {
    switch (reader.tag_and_type()) {
      case varint_field(1): info.type = static_cast<DataType>(reader.get_int32()); break;
      case bytes_field(2): info.shape = read_shape(get_bytes(reader)); break;
      default: return false;
    }
    return true;
  });
  return info;
}

Graph read_graph(std::string_view message, int depth) {
  if (depth > max_nesting) fail("the model's subgraphs nest more than {} deep", max_nesting);
  Graph graph;
  for_each_field(message, [&](Reader& reader) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): graph.nodes.push_back(read_node(get_bytes(reader), depth)); break;
      case bytes_field(5): graph.initializers.push_back(read_tensor(get_bytes(reader))); break;
      case bytes_field(11): graph.inputs.push_back(read_value_info(get_bytes(reader))); break;
      case bytes_field(12): graph.outputs.push_back(read_value_info(get_bytes(reader))); break;
      case bytes_field(15): fail("the model has sparse initializers; save them as dense tensors");
      default: return false;
    }
    return true;
  });
  return graph;
}

/// Sets `opset` if the entry is that of the standard operators.
void read_opset(std::string_view message, int& opset) {
  std::string domain;
  int version = 0;
  for_each_field(message, [&](Reader& reader) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): domain = read_domain(reader); break;
      case varint_field(2): version = reader.get_int32(); break;
      default: return false;
    }
    return true;
  });
  if (domain.empty()) opset = version;
}

Function read_function(std::string_view message) {
  Function function;
  for_each_field(message, [&](Reader& reader) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): function.name = reader.get_string(); break;
      case bytes_field(4): function.body.inputs.push_back({reader.get_string()}); break;
      case bytes_field(5): function.body.outputs.push_back({reader.get_string()}); break;
      case bytes_field(7): function.body.nodes.push_back(read_node(get_bytes(reader), 0)); break;
      case bytes_field(9): read_opset(get_bytes(reader), function.opset); break;
      case bytes_field(10): function.domain = read_domain(reader); break;
      case bytes_field(11):
        function.defaults.push_back(read_attribute(get_bytes(reader), 0));
        break;
      case bytes_field(13): function.overload = reader.get_string(); break;
      default: return false;
    }
    return true;
  });
  return function;
}

}  // namespace

Model read_model(const std::filesystem::path& path) {
  Model model{.folder = path.parent_path(), .file = std::make_shared<MappedFile>(path)};
  const std::string_view bytes = model.file->bytes();
  if (bytes.empty()) fail("'{}' is empty; export or copy the model again", path.string());
  if (bytes.starts_with("version https://git-lfs")) {
    fail("'{}' is a Git LFS pointer, not the model; run 'git lfs pull'", path.string());
  }
  try {
    for_each_field(bytes, [&](Reader& reader) {
      switch (reader.tag_and_type()) {
        case bytes_field(7): model.graph = read_graph(get_bytes(reader), 0); break;
        case bytes_field(8): read_opset(get_bytes(reader), model.opset); break;
        case bytes_field(25): model.functions.push_back(read_function(get_bytes(reader))); break;
        default: return false;
      }
      return true;
    });
  } catch (const protozero::exception&) {
    fail("'{}' is truncated, damaged or not an ONNX model; export or copy it again", path.string());
  }
  if (model.graph.outputs.empty() || model.opset == 0) {
    fail("'{}' is truncated or not an ONNX model: it has no {}", path.string(),
         model.graph.outputs.empty() ? "graph with outputs" : "opset");
  }
  return model;
}

}  // namespace pointmill::onnx

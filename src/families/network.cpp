#include "pointmill/network.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "families/network_state.h"
#include "program/analysis.h"
#include "program/verify.h"

namespace pointmill {
namespace {

using State = detail::NetworkState;

ValueId id_of(const State& state, Value value, bool indices = false) {
  if (value.network != &state || value.number < 0 ||
      value.number >= state.builder.program().size()) {
    fail("a value belongs to another network, or to none");
  }
  if (is_search(state.builder[value.number]) != indices) {
    fail("{}", indices ? "gather takes the indices that a search found"
                       : "indices are not numbers; gather rows with them");
  }
  return value.number;
}

Value value_of(const State& state, ValueId id) { return {&state, id, state.builder[id].channels}; }

const std::string& rows_name(const State& state, ValueId id) {
  return state.builder.program().row_sets[state.builder[id].rows].name;
}

void require_same_rows(const State& state, ValueId x, ValueId positions) {
  if (state.builder[x].rows == state.builder[positions].rows) return;
  fail("the values have a row for each of the {}, but the search was among the {}",
       rows_name(state, x), rows_name(state, positions));
}

/// Each must be on the deepest's rows, or above them.
std::vector<ValueId> on_one_path(const State& state, const std::vector<Value>& values) {
  if (values.empty()) fail("there is nothing to join");
  std::vector<ValueId> ids;
  ids.reserve(values.size());
  for (const Value value : values) ids.push_back(id_of(state, value));
  const Program& program = state.builder.program();
  const ValueId deepest = std::ranges::max(ids, {}, [&](ValueId id) { return program[id].rows; });
  for (const ValueId id : ids) {
    const RowSetId rows = program[id].rows;
    if (rows == cloud_rows || rows == program[deepest].rows ||
        rows == program.parent(program[deepest].rows))
      continue;
    fail(
        "one value has a row for each of the {}, and another for each of the {}; gather or "
        "interpolate one",
        rows_name(state, id), rows_name(state, deepest));
  }
  return ids;
}

ValueId level_id(const State& state, Value value) {
  const ValueId id = id_of(state, value);
  if (state.builder.program().parent(state.builder[id].rows) == cloud_rows) return id;
  fail("a search takes points or a sample of them, not {}", rows_name(state, id));
}

Value add_search(State& state, const char* name, OpKind kind, Value among, Value queries, int count,
                 double radius) {
  if (among.channels != queries.channels) {
    fail("{}: the queries have {} channels, and the rows to search among {}", name,
         queries.channels, among.channels);
  }
  state.builder.set_name(name);
  return value_of(
      state, state.builder.search(kind, level_id(state, among), level_id(state, queries), count,
                                  square_of_radius(radius)));
}

}  // namespace

Network::Network(const Checkpoint& weights) : state_(std::make_unique<State>()) {
  state_->checkpoint = detail::NetworkAccess::data(weights);
}
Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

Value Network::input(const std::string& name, int channels, bool per_point) {
  Builder& builder = state_->builder;
  for (const ValueId other : builder.program().inputs) {
    if (builder[other].name == name) fail("there is an input {:?} already", name);
  }
  return value_of(*state_, builder.input(name, per_point ? point_rows : cloud_rows, channels));
}

Value Network::linear(Value x, const std::string& name) {
  const ValueId id = id_of(*state_, x);
  std::int64_t outputs = x.channels;
  if (const StoredWeights* stored = state_->find(name + ".weight");
      stored && state_->missing.empty()) {
    const std::vector<std::int64_t>& shape = stored->shape;
    if (shape.size() < 2 || shape[0] < 1 || shape[0] > max_channels || shape[1] != x.channels ||
        std::count(shape.begin() + 2, shape.end(), 1) + 2 != std::ssize(shape)) {
      fail("{:?} has the shape [{}], but its input has {} channels, so it must be [outputs, {}]",
           name + ".weight", fmt::join(shape, ", "), x.channels, x.channels);
    }
    outputs = shape[0];
  }
  if (!state_->missing.empty()) outputs = std::min<std::int64_t>(outputs, 1024);
  std::vector<float> weights = state_->take(name + ".weight", outputs * x.channels);
  std::vector<float> bias;
  if (state_->find(name + ".bias") != nullptr) bias = state_->take(name + ".bias", outputs);
  state_->builder.set_name(name);
  return value_of(*state_, state_->builder.linear(id, std::move(weights), std::move(bias)));
}

Value Network::batch_norm(Value x, const std::string& name, double epsilon) {
  const ValueId id = id_of(*state_, x);
  const bool is_affine =
      state_->find(name + ".weight") != nullptr || state_->find(name + ".bias") != nullptr;
  std::vector<float> scale =
      is_affine ? state_->take(name + ".weight", x.channels) : std::vector(x.channels, 1.0F);
  std::vector<float> shift =
      is_affine ? state_->take(name + ".bias", x.channels) : std::vector(x.channels, 0.0F);
  const std::vector<float> mean = state_->take(name + ".running_mean", x.channels);
  const std::vector<float> variance = state_->take(name + ".running_var", x.channels);
  for (std::size_t c = 0; c < scale.size(); ++c) {
    if (!(variance[c] + epsilon > 0))
      fail("the variance of {:?} plus epsilon is not above 0", name);
    const double factor = scale[c] / std::sqrt(variance[c] + epsilon);
    scale[c] = static_cast<float>(factor);
    shift[c] = static_cast<float>(shift[c] - mean[c] * factor);
  }
  state_->builder.set_name(name);
  return value_of(*state_, state_->builder.affine(id, std::move(scale), std::move(shift)));
}

Value Network::layer_norm(Value x, const std::string& name, double epsilon) {
  Builder& builder = state_->builder;
  builder.set_name(name);
  const ValueId normal = builder.normalize(id_of(*state_, x), static_cast<float>(epsilon));
  std::vector<float> scale = state_->take(name + ".weight", x.channels);
  return value_of(
      *state_, builder.affine(normal, std::move(scale), state_->take(name + ".bias", x.channels)));
}

Value Network::constant(const std::vector<float>& numbers) {
  return value_of(*state_, state_->builder.constant(cloud_rows, numbers));
}

Value Network::apply(const std::string& function, Value x) {
  Builder& builder = state_->builder;
  const ValueId id = id_of(*state_, x);
  if (function == "softmax") return value_of(*state_, builder.softmax(id));
  if (function == "log_softmax") return value_of(*state_, builder.log_softmax(id));
  using enum Unary;
  for (const Unary known : {relu, gelu, sigmoid, tanh, exp, log, sqrt, abs}) {
    if (name_of(known) == function) return value_of(*state_, builder.unary(known, id));
  }
  fail("{:?} is none of relu, gelu, sigmoid, tanh, exp, log, sqrt, abs, softmax and log_softmax",
       function);
}

Value Network::leaky_relu(Value x, double slope) {
  return value_of(*state_, state_->builder.unary(Unary::leaky_relu, id_of(*state_, x),
                                                 static_cast<float>(slope)));
}

Value Network::combine(const std::string& function, Value x, Value y) {
  const std::vector<ValueId> ids = on_one_path(*state_, {x, y});
  if (x.channels != y.channels && std::min(x.channels, y.channels) > 1) {
    if (!state_->missing.empty()) return x;
    fail("cannot {} values of {} and {} channels", function, x.channels, y.channels);
  }
  using enum Binary;
  for (const Binary known : {add, subtract, multiply, divide, maximum, minimum}) {
    if (name_of(known) == function)
      return value_of(*state_, state_->builder.binary(known, ids[0], ids[1]));
  }
  fail("{:?} is none of add, subtract, multiply, divide, maximum and minimum", function);
}

Value Network::concat(const std::vector<Value>& parts) {
  return value_of(*state_, state_->builder.concat(on_one_path(*state_, parts)));
}

Value Network::slice(Value x, int first, int count) {
  if (first < 0 || count < 1 || count > x.channels - first) {
    fail("a value of {} channels has no {} from number {} on", x.channels, count, first);
  }
  return count == x.channels
             ? x
             : value_of(*state_, state_->builder.slice(id_of(*state_, x), first, count));
}

Value Network::reduce(Reduction reduction, Value x) {
  const ValueId id = id_of(*state_, x);
  if (state_->builder[id].rows == cloud_rows)
    fail("a value with a row for each cloud cannot be reduced further");
  return value_of(*state_, state_->builder.reduce(reduction, id));
}

Value Network::transform(Value x, Value matrix) {
  Builder& builder = state_->builder;
  if (builder[id_of(*state_, x)].rows != point_rows ||
      builder[id_of(*state_, matrix)].rows != cloud_rows || matrix.channels % x.channels != 0) {
    if (!state_->missing.empty()) return x;
    fail(
        "transform takes points, and for each cloud a matrix with a row for each of their {} "
        "channels",
        x.channels);
  }
  return value_of(*state_, builder.transform(x.number, matrix.number));
}

Value Network::farthest_points(Value positions, int count) {
  state_->builder.set_name("farthest_points");
  return value_of(*state_, state_->builder.farthest(level_id(*state_, positions), count));
}

Value Network::ball_query(Value positions, Value centres, double radius, int count,
                          bool nearest_first) {
  return add_search(*state_, "ball_query", nearest_first ? OpKind::nearest : OpKind::ball,
                    positions, centres, count, radius);
}

Value Network::nearest_neighbours(Value among, Value queries, int count) {
  return add_search(*state_, "nearest_neighbours", OpKind::nearest, among, queries, count,
                    std::numeric_limits<double>::infinity());
}

Value Network::gather(Value x, Value indices) {
  Builder& builder = state_->builder;
  require_same_rows(*state_, id_of(*state_, x), builder[id_of(*state_, indices, true)].operands[0]);
  return value_of(*state_, builder.gather(x.number, indices.number));
}

Value Network::interpolate(Value x, Value positions, Value queries) {
  require_same_rows(*state_, id_of(*state_, x), level_id(*state_, positions));
  if (positions.channels > max_coordinates || positions.channels != queries.channels) {
    fail("interpolate takes positions and queries with the same 1 to 3 channels, not {} and {}",
         positions.channels, queries.channels);
  }
  state_->builder.set_name("interpolate");
  return value_of(
      *state_, state_->builder.interpolate(x.number, positions.number, level_id(*state_, queries)));
}

void Network::output(const std::string& name, Value x) {
  Builder& builder = state_->builder;
  const ValueId id = id_of(*state_, x);
  if (builder[id].rows > point_rows) {
    fail(
        "the output {:?} has a row for each of the {}; reduce or interpolate it to points or "
        "clouds",
        name, rows_name(*state_, id));
  }
  if (std::ranges::count(builder.program().outputs, name, &Output::name) > 0)
    fail("there is an output {:?} already", name);
  builder.output(name, id);
}

void Network::ignore(const std::string& prefix) { state_->ignored.insert(prefix); }

}  // namespace pointmill

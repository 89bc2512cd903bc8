#include "backend/cuda/runtime/blas.h"

#include <array>
#include <bit>
#include <cstdint>

#include "base/fail.h"

namespace pointmill::cuda {
namespace {

struct Heuristic {
  std::array<std::uint64_t, 8> algorithm;
  std::array<std::uint64_t, 4> unused;
};

using Set = int (*)(Handle, int attribute, const void* value, std::size_t bytes);

struct Functions {
  Library library{toolkit_files("libcublasLt.so", "POINTMILL_CUBLASLT"),
                  "timing a GPU needs cuBLASLt (libcublasLt.so.12 or 13, no newer than the "
                  "driver), which was not found; install it, give its path in POINTMILL_CUBLASLT, "
                  "or use a profile from another machine"};

  std::size_t (*version)() = library["cublasLtGetVersion"];
  const char* (*status_text)(int) = library["cublasLtGetStatusString"];
  int (*create)(Handle*) = library["cublasLtCreate"];
  int (*destroy)(Handle) = library["cublasLtDestroy"];
  int (*create_product)(Handle*, int, int) = library["cublasLtMatmulDescCreate"];
  int (*destroy_product)(Handle) = library["cublasLtMatmulDescDestroy"];
  Set set_product = library["cublasLtMatmulDescSetAttribute"];
  int (*create_layout)(Handle*, int, std::uint64_t, std::uint64_t,
                       std::int64_t) = library["cublasLtMatrixLayoutCreate"];
  int (*destroy_layout)(Handle) = library["cublasLtMatrixLayoutDestroy"];
  Set set_layout = library["cublasLtMatrixLayoutSetAttribute"];
  int (*create_preference)(Handle*) = library["cublasLtMatmulPreferenceCreate"];
  int (*destroy_preference)(Handle) = library["cublasLtMatmulPreferenceDestroy"];
  Set set_preference = library["cublasLtMatmulPreferenceSetAttribute"];
  int (*choose)(Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, Heuristic*,
                int*) = library["cublasLtMatmulAlgoGetHeuristic"];
  int (*multiply)(Handle, Handle, const void*, const void*, Handle, const void*, Handle,
                  const void*, const void*, Handle, void*, Handle, const void*, void*, std::size_t,
                  Handle) = library["cublasLtMatmul"];
};

const Functions& blas() {
  static const Functions loaded;
  return loaded;
}

// The numbers of cublasLt.h and the headers that it includes.
enum Type { f32 = 0, f16 = 2, i8 = 3, i32 = 10, b16 = 14, e4m3 = 28 };
enum Arithmetic { in_f32 = 68, in_i32 = 72, in_tf32 = 77 };
enum BlasAttribute { most_workspace = 1, transposes_a = 3, batch_count = 5, batch_stride = 6 };
constexpr int not_supported = 15;

struct Types {
  Type operands;
  Type result;
  Arithmetic arithmetic;
};

Types types_for(Precision precision) {
  if (precision == Precision::fp16) return {f16, f16, in_f32};
  if (precision == Precision::bf16) return {b16, b16, in_f32};
  if (precision == Precision::fp8) return {e4m3, f16, in_f32};
  if (precision == Precision::int8) return {i8, i32, in_i32};
  return {f32, f32, in_tf32};
}

void require(int status) {
  if (status != 0) fail("cuBLASLt cannot time a product: {}", blas().status_text(status));
}

template <typename Value>
void set(Set setter, const std::shared_ptr<void>& object, BlasAttribute attribute, Value value) {
  require(setter(object.get(), attribute, &value, sizeof value));
}

std::shared_ptr<void> layout(Type type, std::int64_t count, std::int64_t inner,
                             std::int64_t outer) {
  Handle made = nullptr;
  require(blas().create_layout(&made, type, inner, outer, inner));
  std::shared_ptr<void> owner(made, blas().destroy_layout);
  set(blas().set_layout, owner, batch_count, static_cast<int>(count));
  set(blas().set_layout, owner, batch_stride, inner * outer);
  return owner;
}

}  // namespace

Blas::Blas() {
  Handle made = nullptr;
  require(blas().create(&made));
  handle_.reset(made, blas().destroy);
}

std::size_t Blas::version() const { return blas().version(); }

std::function<void(Handle)> Blas::product(const ProductShape& shape, Precision precision,
                                          const Memory& memory) const {
  const Types types = types_for(precision);
  const bool is_integer = types.result == i32;
  Handle made = nullptr;
  require(blas().create_product(&made, types.arithmetic, is_integer ? i32 : f32));
  const std::shared_ptr<void> product(made, blas().destroy_product);
  // The depth is innermost in both operands, which is the only layout that 8 bits have.
  set(blas().set_product, product, transposes_a, 1);
  const auto weights = layout(types.operands, shape.count, shape.depth, shape.columns);
  const auto x = layout(types.operands, shape.count, shape.depth, shape.rows);
  const auto y = layout(types.result, shape.count, shape.columns, shape.rows);

  require(blas().create_preference(&made));
  const std::shared_ptr<void> preference(made, blas().destroy_preference);
  set(blas().set_preference, preference, most_workspace, memory.workspace_bytes);
  Heuristic chosen{};
  int found = 0;
  const int status = blas().choose(handle_.get(), product.get(), weights.get(), x.get(), y.get(),
                                   y.get(), preference.get(), 1, &chosen, &found);
  if (status != not_supported) require(status);
  if (found == 0) return {};

  return [=, handle = handle_](Handle stream) {
    const int one = is_integer ? 1 : std::bit_cast<int>(1.0F);
    const int zero = 0;
    require(blas().multiply(handle.get(), product.get(), &one, memory.weights, weights.get(),
                            memory.x, x.get(), &zero, memory.y, y.get(), memory.y, y.get(),
                            &chosen.algorithm, memory.workspace, memory.workspace_bytes, stream));
  };
}

}  // namespace pointmill::cuda

// Fails each allocation of each function in turn.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/models/random_encoder.h"
#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/c_support.h"
#include "narrowmm/testing/folder.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;

// Stands for the place of a new handle, which is then destroyed.
template <typename Handle>
struct New {
  // NOLINTNEXTLINE(*-explicit-constructor)
  operator Handle**() { return made.out(); }
  void Renew() { made = {}; }

  Owned<Handle> made;
};

template <typename Handle>
void Settle(New<Handle>& place, narrowmm_status status) {
  EXPECT_EQ(place.made != nullptr, status == NARROWMM_OK);
  place.Renew();
}
template <typename Argument>
void Settle(Argument& /*argument*/, narrowmm_status /*status*/) {}

// With `wanted` as the status when memory is plenty.
template <typename Function, typename... Arguments>
void Sweep(narrowmm_status wanted, Function function, Arguments... arguments) {
  for (const auto with_failure :
       {WithAllocationsLimited, WithOneAllocationFailing}) {
    for (int64_t allowed = 0;; ++allowed) {
      narrowmm_status status = NARROWMM_OK;
      const int64_t made = CountAllocations([&] {
        with_failure(allowed, [&] { status = function(arguments...); });
      });
      (Settle(arguments, status), ...);
      if (made > allowed && status == NARROWMM_OUT_OF_MEMORY) continue;
      ASSERT_EQ(status, wanted) << allowed << ": " << narrowmm_last_error();
      if (made <= allowed) break;
    }
  }
}

// The header's functions that return a status.
std::set<std::string> Declared() {
  const MappedFile header = Must(MappedFile::Open("c/narrowmm.h"));
  std::set<std::string> names;
  for (absl::string_view line : absl::StrSplit(header.bytes(), '\n')) {
    if (absl::ConsumePrefix(&line, "narrowmm_status ")) {
      names.emplace(line.substr(0, line.find('(')));
    }
  }
  return names;
}

// An error's message allocates too, so each is also called with zeros.
template <typename... Parameters>
void SweepZeros(narrowmm_status (*function)(Parameters...)) {
  Sweep(function(Parameters{}...), function, Parameters{}...);
}

#define SWEEP_FOR(wanted, name, ...)             \
  do {                                           \
    SCOPED_TRACE(#name);                         \
    swept_.insert("narrowmm_" #name);            \
    Sweep(wanted, narrowmm_##name, __VA_ARGS__); \
    SweepZeros(narrowmm_##name);                 \
  } while (false)
#define SWEEP(name, ...) SWEEP_FOR(NARROWMM_OK, name, __VA_ARGS__)

class MemoryTest : public FolderTest {
 protected:
  void Contexts() {
    SWEEP(executor_create_pool, 3, 0, New<narrowmm_executor>());
    const narrowmm_parallel_for host = [](void*, int32_t, auto, void*) {};
    SWEEP(executor_create, 2, host, nullptr, New<narrowmm_executor>());
    SWEEP(context_create, New<narrowmm_context>());
    Owned<narrowmm_context> context;
    ASSERT_C_OK(narrowmm_context_create(context.out()));
    SWEEP(context_set_executor, context, nullptr);
    SWEEP(context_set_scratch, context, nullptr, 0);
    SWEEP(context_set_isa, context, "baseline");
    SWEEP_FOR(NARROWMM_INVALID_ARGUMENT, context_set_isa, context, "none");
    SWEEP(context_set_share, context, nullptr);
    SWEEP(context_set_cold_weights, context, 1);
    EXPECT_EQ(CountAllocations([] { narrowmm_supported_isa(0); }), 0);
  }

  void Quantizing() {
    const Matrix<uint8_t> codes(2, 32);
    const Matrix<Float16> halves(2, 32);
    narrowmm_quantization rule = {1, 0, 0, 0};
    SWEEP(quantize, x_, rule, MatrixOf(codes), nullptr);
    SWEEP(quantize_dynamic, x_, MatrixOf(codes), &rule, nullptr);
    SWEEP(dequantize, MatrixOf(codes), rule, out_, nullptr);
    SWEEP(convert, x_, MatrixOf(halves), nullptr);
    SWEEP(quantize_blocks, x_, blocks_, nullptr);
    SWEEP(dequantize_blocks, blocks_, out_, nullptr);
  }

  void Products(narrowmm_kind kind) {
    SWEEP(weights_pack, kind, x_, nullptr, nullptr, New<narrowmm_weights>());
    Owned<narrowmm_weights> weights;
    ASSERT_C_OK(
        narrowmm_weights_pack(kind, x_, nullptr, nullptr, weights.out()));
    const int64_t channel = 1;
    SWEEP(weights_select, weights, &channel, 1, New<narrowmm_weights>());
    SWEEP(weights_unpack, weights, 0, out_);
    const narrowmm_bytes bytes = narrowmm_weights_bytes(weights);
    SWEEP(weights_view, bytes, New<narrowmm_weights>());
    SWEEP(packed_kind, bytes, &kind);
    SWEEP(matmul, x_, weights, y_, nullptr, nullptr);
    SWEEP(matmul_scratch_bytes, 2, weights, nullptr, nullptr, &bytes_);

    const narrowmm_weights* const one = weights;
    SWEEP(experts_create, &one, 1, New<narrowmm_experts>());
    Owned<narrowmm_experts> experts;
    ASSERT_C_OK(narrowmm_experts_create(&one, 1, experts.out()));
    const auto chosen = Matrix<int32_t>::Filled(2, 1, 0);
    SWEEP(matmul_experts, x_, experts, MatrixOf(chosen), y_, nullptr, nullptr);
    SWEEP(experts_scratch_bytes, 2, experts, nullptr, nullptr, &bytes_);
    if (kind > NARROWMM_KIND_BLOCK_INT8) return;
    SWEEP(matmul_blocks, blocks_, weights, y_, nullptr, nullptr);
    SWEEP(matmul_experts_blocks, blocks_, experts, MatrixOf(chosen), y_,
          nullptr, nullptr);
  }

  void Codes() {
    SWEEP(weights_pack_as, "Q4_0", x_, nullptr, nullptr,
          New<narrowmm_weights>());
    const auto codes = Matrix<uint8_t>::Filled(2, 32, 1);
    const narrowmm_matrix none = {};
    SWEEP(weights_from_codes, NARROWMM_KIND_INT4, MatrixOf(codes),
          blocks_.scales, none, nullptr, New<narrowmm_weights>());
    const Floats scale = Floats::Filled(1, 1, 1);
    SWEEP(weights_from_codes, NARROWMM_KIND_INT8, MatrixOf(codes),
          MatrixOf(scale), none, nullptr, New<narrowmm_weights>());
    const auto nibbles = Matrix<uint8_t>::Filled(2, 16, 1);
    SWEEP(weights_import_matmul_nbits, 2, 32, 32, MatrixOf(nibbles),
          blocks_.scales, none, New<narrowmm_weights>());
  }

  void Opening() {
    const std::string one = Bytes<float>({1});
    Write("m/a", SafetensorsOf({{"c_fc.weight", "F32", {1, 1}, one}}));
    Write("m/b", SafetensorsOf({{"c_fc.scale", "F32", {1}, one}}));
    Write("m/model.safetensors.index.json",
          R"({"weight_map": {"c_fc.weight": "a", "c_fc.scale": "b"}})");
    Write("m/config.json", R"({"model_type": "gpt2"})");
    Write("m/modules.json", "[]");
    Write("m/1_Pooling/config.json", "{}");
    for (const uint16_t shard : {0, 1}) {
      GgufWriter gguf;
      gguf.AddKey("split.no", 2, Bytes<uint16_t>({shard}));
      gguf.AddKey("split.count", 2, Bytes<uint16_t>({2}));
      gguf.AddTensor(shard == 0 ? "w.weight" : "w.scale", kGgufF32, {1}, one);
      Write(absl::StrCat("g/m-0000", shard + 1, "-of-00002.gguf"), gguf.File());
    }
    const std::string header =
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }\n";
    Write("v.npy", std::string("\x93NUMPY\1\0", 8) +
                       Bytes<uint16_t>({static_cast<uint16_t>(header.size())}) +
                       header + one);
    for (const char* name :
         {"m", "m/a", "g", "g/m-00002-of-00002.gguf", "v.npy"}) {
      const std::string path = folder_ / name;
      SWEEP(file_open, path.c_str(), New<narrowmm_file>());
    }
    Write("bad", R"({"weight_map": {"a": )");
    const std::string bad = folder_ / "bad";
    SWEEP_FOR(NARROWMM_INVALID_ARGUMENT, file_open, bad.c_str(),
              New<narrowmm_file>());
  }

  void Importing() {
    Owned<narrowmm_file> file;
    ASSERT_C_OK(narrowmm_file_open(
        "testing/golden/v1_model_with_scales.safetensors", file.out()));
    narrowmm_tensor tensor;
    SWEEP(file_completeness, file);
    SWEEP(file_tensor, file, 0, &tensor);
    SWEEP(file_find, file, "e.weight", &tensor);
    SWEEP(experts_import, tensor, nullptr, nullptr, New<narrowmm_experts>());
    SWEEP(file_weights, file, "w.weight", nullptr, nullptr,
          New<narrowmm_weights>());
    SWEEP(file_experts, file, "e.weight", nullptr, nullptr,
          New<narrowmm_experts>());

    const int64_t shape[] = {2, 1, 32};
    tensor = {"w", "F32", shape, 3, {x_.data, 256}, 0};
    SWEEP(experts_import, tensor, nullptr, nullptr, New<narrowmm_experts>());
    SWEEP(weights_import, tensor, nullptr, nullptr, New<narrowmm_weights>());
    SWEEP(import_packed_bytes, tensor, nullptr, &bytes_);
    const size_t bytes = bytes_;
    const auto memory = MapGuarded(bytes, Edge::kEnd);
    SWEEP(import_channels, tensor, narrowmm_channels{0, 2}, memory.get(), bytes,
          nullptr, nullptr);
    tensor.column_major = 1;
    SWEEP(weights_import, tensor, nullptr, nullptr, New<narrowmm_weights>());
  }

  // An exception on one of a pool's threads would end the program.
  void OnAPool() {
    Owned<narrowmm_executor> pool;
    Owned<narrowmm_context> context;
    ASSERT_C_OK(narrowmm_executor_create_pool(3, 0, pool.out()));
    ASSERT_C_OK(narrowmm_context_create(context.out()));
    ASSERT_C_OK(narrowmm_context_set_executor(context, pool));
    const int64_t shape[] = {128, 1024};
    for (const float value : {1.0f, NAN}) {
      const Floats values = Floats::Filled(128, 1024, value);
      const narrowmm_status wanted =
          value == 1 ? NARROWMM_OK : NARROWMM_INVALID_ARGUMENT;
      const narrowmm_tensor tensor = {
          "w", "F32", shape, 2, {values.view().data(), 128 * 4096}, 0};
      SWEEP_FOR(wanted, weights_import, tensor, nullptr, context,
                New<narrowmm_weights>());
      for (const narrowmm_kind kind : kKinds) {
        SWEEP_FOR(wanted, weights_pack, kind, MatrixOf(values), nullptr,
                  context, New<narrowmm_weights>());
      }
    }
  }

  void Sparse() {
    const int32_t offsets[] = {0, 1, 2};
    const int32_t columns[] = {1, 0};
    const float values[] = {1, 2};
    const narrowmm_csr csr = {2, 2, NARROWMM_I32, offsets, columns, values, 2};
    const narrowmm_triple triple = {1, 1, 1};
    SWEEP(sparse_from_csr, csr, New<narrowmm_sparse>());
    SWEEP(sparse_from_triples, 2, 2, &triple, 1, New<narrowmm_sparse>());
    SWEEP(sparse_from_dense, x_, New<narrowmm_sparse>());
    for (const char* text :
         {"2, 3, 2\n0 1 2\n2 0\n",
          "%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 .5\n"}) {
      SWEEP(sparse_from_text, BytesOf(text), New<narrowmm_sparse>());
    }
    Owned<narrowmm_sparse> a;
    ASSERT_C_OK(narrowmm_sparse_from_csr(csr, a.out()));
    SWEEP(sparse_view, narrowmm_sparse_bytes(a), New<narrowmm_sparse>());
    SWEEP(sparse_as, a, NARROWMM_I8, New<narrowmm_sparse>());
    const Float16 halves[2] = {};
    SWEEP(sparse_from_narrow_csr, csr,
          narrowmm_matrix{halves, NARROWMM_F16, 1, 2, 0}, narrowmm_matrix{},
          New<narrowmm_sparse>());
    SWEEP(spmm, a, x_, out_, nullptr, nullptr);
    SWEEP(spmm_csr, csr, x_, out_, nullptr, nullptr);
    SWEEP(spmm_scratch_bytes, 32, a, nullptr, &bytes_);
  }

  void Rows() {
    float sums[32];
    SWEEP(sum_columns, x_, &sums[0], 32, nullptr, nullptr);
    SWEEP(sum_rows, x_, &sums[0], 2, nullptr, nullptr);
    SWEEP(sum_scratch_bytes, 2, 32, nullptr, &bytes_);
    SWEEP(rms_norm, x_, out_, nullptr, nullptr);
    SWEEP(layer_norm, x_, out_, nullptr, nullptr);
    SWEEP(softmax, x_, out_, nullptr);
    SWEEP(log_softmax, x_, out_, nullptr);
    SWEEP(activate, NARROWMM_SILU, x_, out_, nullptr);
    SWEEP(activate_gated, NARROWMM_SILU, x_, x_, out_, nullptr);
    const int32_t positions[] = {0, 1};
    SWEEP(rope, x_, &positions[0], 2, out_, nullptr, nullptr);
    SWEEP(l2_norm, x_, out_, nullptr, nullptr);
    SWEEP(apply, NARROWMM_TANH, x_, out_, nullptr);
    SWEEP(scale_and_shift, x_, 2, 1, out_, nullptr);
    SWEEP(xielu, x_, 1, 1, 1, 0, out_, nullptr);
    SWEEP(clamped_swiglu, x_, x_, 7, 1, 1, out_, nullptr);
    const Matrix<int32_t> columns(2, 3);
    SWEEP(top_k, x_, 0, MatrixOf(columns), nullptr);
    SWEEP(matmul_unpacked, x_, x_, y_, nullptr);
  }

  void Recurrent() {
    const Floats zeros = Floats::Filled(32, 1, 0);
    const Floats taps = Floats::Filled(32, 2, 1);
    const narrowmm_matrix state = MatrixOf(zeros);
    const narrowmm_matrix one = MatrixOf(scales_);
    SWEEP(causal_convolution, x_, MatrixOf(taps), nullptr, 0, state, state,
          out_, nullptr);
    const narrowmm_delta_rule_inputs delta = {one, one, x_, one, one};
    SWEEP(gated_delta_rule, &delta, state, state, out_, nullptr);
    const narrowmm_scan_inputs scan = {
        x_, one, MatrixOf(scales_.view().Rows(0, 1)), one, one};
    SWEEP(selective_scan, &scan, state, state, out_, nullptr);
  }

  void Attention() {
    const Matrix<uint8_t> encoded(2, 34);
    SWEEP(encode_kv, x_, NARROWMM_Q8_0, MatrixOf(encoded), nullptr);
    const narrowmm_kv_shape shape = {1, 32, 256};
    SWEEP(kv_cache_create, shape, New<narrowmm_kv_cache>());
    SWEEP(kv_cache_bytes_for, shape, &bytes_);
    const size_t bytes = bytes_;
    const auto memory = MapGuarded(bytes, Edge::kEnd);
    SWEEP(kv_cache_view, shape, memory.get(), bytes, 0,
          New<narrowmm_kv_cache>());
    Owned<narrowmm_kv_cache> cache;
    ASSERT_C_OK(narrowmm_kv_cache_create(shape, cache.out()));
    SWEEP(kv_cache_append, cache, x_, x_, nullptr);
    SWEEP(kv_cache_truncate, cache, 2);
    SWEEP(kv_cache_reserve, cache, 512);
    SWEEP(attend, x_, cache, out_, nullptr, nullptr);
    SWEEP(attend_scratch_bytes, 2, 1, shape, nullptr, &bytes_);
    const narrowmm_kv_format format = {NARROWMM_Q8_0, 0};
    SWEEP(kv_cache_create_as, shape, format, New<narrowmm_kv_cache>());
    SWEEP(kv_cache_bytes_for_as, shape, format, &bytes_);
    SWEEP(kv_cache_view_as, shape, format, memory.get(), bytes, 0,
          New<narrowmm_kv_cache>());
    SWEEP(attend_scratch_bytes_as, 2, 1, shape, format, nullptr, &bytes_);
    const narrowmm_kv_rows rows = {memory.get(), NARROWMM_F16, 32, 0, 0, 0, 0};
    const narrowmm_host_cache host = {rows, rows, 1, 4, 0};
    std::vector<narrowmm_kv_sequence> sequences(70);
    sequences[0] = {2, 4, nullptr, 0, 0};
    SWEEP(attend_host, x_, &host, sequences.data(), 70, out_, nullptr, nullptr);
    SWEEP(attend_host_scratch_bytes, 1, &host, sequences.data(), 70, nullptr,
          &bytes_);
  }

  static constexpr narrowmm_kind kKinds[] = {
      NARROWMM_KIND_INT4,  NARROWMM_KIND_BLOCK_INT8, NARROWMM_KIND_INT8,
      NARROWMM_KIND_INT16, NARROWMM_KIND_FP16,       NARROWMM_KIND_BF16,
      NARROWMM_KIND_F32,   NARROWMM_KIND_FP8};

  std::set<std::string> swept_;

  void Encoders() {
    RandomEncoder({"bert", 4, 2, 1, 4, 3}).Save(folder_ / "e");
    const std::string folder = folder_ / "e";
    auto options = Sized<narrowmm_encoder_options>();
    options.precision = NARROWMM_ENCODER_INT8;
    SWEEP(encoder_load, folder.c_str(), &options, nullptr,
          New<narrowmm_encoder>());
    Owned<narrowmm_encoder> encoder;
    ASSERT_C_OK(narrowmm_encoder_load(folder.c_str(), &options, nullptr,
                                      encoder.out()));
    const int32_t tokens[] = {1, 2};
    const narrowmm_text text = {tokens, nullptr, 2, 0};
    const Floats vector(1, narrowmm_encoder_dimensions(encoder));
    SWEEP(encode, encoder, &text, 1, MatrixOf(vector), nullptr);
  }

 private:
  const Floats ones_ = Floats::Filled(2, 32, 1);
  const Floats results_{2, 32};
  const Floats products_{2, 2};
  const Matrix<int8_t> codes_ = Matrix<int8_t>::Filled(2, 32, 1);
  const Floats scales_ = Floats::Filled(2, 1, 1);
  const narrowmm_matrix x_ = MatrixOf(ones_);
  const narrowmm_matrix out_ = MatrixOf(results_);
  const narrowmm_matrix y_ = MatrixOf(products_);
  const narrowmm_blocks blocks_ = {32, MatrixOf(codes_), MatrixOf(scales_), {}};
  size_t bytes_ = 0;
};

TEST_F(MemoryTest, LackOfItIsAStatusInEveryFunction) {
  Contexts();
  Quantizing();
  for (const narrowmm_kind kind : kKinds) Products(kind);
  Codes();
  Opening();
  Importing();
  OnAPool();
  Sparse();
  Rows();
  Recurrent();
  Attention();
  Encoders();
  EXPECT_EQ(swept_, Declared());
}

}  // namespace
}  // namespace narrowmm::test

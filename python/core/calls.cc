#include "narrowmm/python/core/calls.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/python/core/gil.h"

namespace narrowmm::python {
namespace {

// The GIL guards it. A call holds a copy, so a change waits for none.
struct Settings {
  std::optional<int> threads;
  std::optional<std::string> isa;
  std::shared_ptr<narrowmm_executor> pool;  // It is made on first use.
};

// It is never destroyed, since daemon threads may outlast the interpreter.
Settings& TheSettings() {
  static auto& settings = *new Settings;
  return settings;
}

[[noreturn]] void Raise(PyObject* type, absl::string_view message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(
      message.data(), static_cast<Py_ssize_t>(message.size()), "replace"));
  if (text.is_valid()) PyErr_SetObject(type, text.ptr());
  throw nb::python_error();
}

void Check(narrowmm_status status) {
  if (status == NARROWMM_OK) return;
  Raise(status == NARROWMM_INVALID_ARGUMENT      ? PyExc_ValueError
        : status == NARROWMM_OUT_OF_MEMORY       ? PyExc_MemoryError
        : status == NARROWMM_NOT_FOUND           ? PyExc_FileNotFoundError
        : status == NARROWMM_FAILED_PRECONDITION ? PyExc_RuntimeError
                                                 : PyExc_OSError,
        narrowmm_last_error());
}

std::shared_ptr<narrowmm_executor> Pool() {
  Settings& settings = TheSettings();
  if (settings.pool == nullptr) {
    narrowmm_executor* pool = nullptr;
    Check(narrowmm_executor_create_pool(
        settings.threads.value_or(UsableCores()), /*spin=*/0, &pool));
    settings.pool = {pool, narrowmm_executor_destroy};
  }
  return settings.pool;
}

narrowmm_context* ThreadsContext() {
  thread_local std::unique_ptr<narrowmm_context, void (*)(narrowmm_context*)>
      context(nullptr, narrowmm_context_destroy);
  if (context == nullptr) {
    narrowmm_context* made = nullptr;
    Check(narrowmm_context_create(&made));
    context.reset(made);
  }
  return context.get();
}

// PyTorch's threads spin between its operations, so a pool beside them would
// have no cores. A thread that runs one of its models borrows them instead.
class OpenMp {
 public:
  // `address` is that of GOMP_parallel, which LLVM's and Intel's libraries have
  // too. With 0 threads, calls go back to the process's pool.
  void Borrow(uintptr_t address, int threads) {
    is_borrowed_ = false;
    if (threads == 0) return;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    parallel_ = reinterpret_cast<decltype(parallel_)>(address);
    if (narrowmm_executor_concurrency(executor_.get()) != threads) {
      narrowmm_executor* made = nullptr;
      Check(narrowmm_executor_create(threads, ParallelFor, this, &made));
      executor_.reset(made);
    }
    is_borrowed_ = true;
  }

  // Null unless it is borrowed.
  narrowmm_executor* executor() const {
    return is_borrowed_ ? executor_.get() : nullptr;
  }

 private:
  static void ParallelFor(void* host, int32_t count,
                          void (*task)(void*, int32_t), void* job) {
    std::atomic<int32_t> next = 0;
    auto claim = [&] {
      for (int32_t i = next++; i < count; i = next++) task(job, i);
    };
    // A team of another size would make the library start and end threads.
    const auto& self = *static_cast<const OpenMp*>(host);
    self.parallel_([](void* own) { (*static_cast<decltype(claim)*>(own))(); },
                   &claim, narrowmm_executor_concurrency(self.executor()), 0);
  }

  void (*parallel_)(void (*)(void*), void*, unsigned, unsigned) = nullptr;
  std::unique_ptr<narrowmm_executor, void (*)(narrowmm_executor*)> executor_ = {
      nullptr, narrowmm_executor_destroy};
  bool is_borrowed_ = false;
};

OpenMp& ThreadsOpenMp() {
  thread_local OpenMp open_mp;
  return open_mp;
}

template <typename Call>
auto Released(const Call& call) {
  const WithoutGil released;
  return call();
}

}  // namespace

void Run(absl::FunctionRef<narrowmm_status(narrowmm_context*)> call) {
  narrowmm_context* const context = ThreadsContext();
  narrowmm_executor* const borrowed = ThreadsOpenMp().executor();
  const std::shared_ptr<narrowmm_executor> pool = borrowed ? nullptr : Pool();
  const std::optional<std::string>& isa = TheSettings().isa;
  Check(
      narrowmm_context_set_executor(context, borrowed ? borrowed : pool.get()));
  Check(narrowmm_context_set_isa(context, isa ? isa->c_str() : nullptr));
  Check(Released([&] { return call(context); }));
}

void RunCpp(absl::FunctionRef<absl::Status()> call) {
  const absl::Status status = Released(call);
  if (status.ok()) return;
  Raise(absl::IsInvalidArgument(status)     ? PyExc_ValueError
        : absl::IsResourceExhausted(status) ? PyExc_MemoryError
        : absl::IsNotFound(status)          ? PyExc_FileNotFoundError
                                            : PyExc_OSError,
        status.message());
}

ByteView ViewOf(narrowmm_bytes bytes, nb::handle owner) {
  return ByteView(bytes.data, {bytes.size}, owner);
}

void DefineThreads(nb::module_& module) {
  Define(module, "threads",
         [] { return narrowmm_executor_concurrency(Pool().get()); });
  Define(module, "set_threads", [](std::optional<int> threads) {
    TheSettings().threads = threads;
    TheSettings().pool = nullptr;
  });
  Define(module, "forget_pool", [] { TheSettings().pool = nullptr; });
  Define(module, "borrow_openmp", [](uintptr_t address, int threads) {
    ThreadsOpenMp().Borrow(address, threads);
  });
  Define(module, "isas", [] {
    std::vector<std::string> names;
    while (const char* name = narrowmm_supported_isa(names.size())) {
      names.emplace_back(name);
    }
    return names;
  });
  Define(module, "set_isa", [](std::optional<std::string> isa) {
    TheSettings().isa = std::move(isa);
  });
}

}  // namespace narrowmm::python

// Loads the shared library as Python does, and calls it on a thread for which
// malloc has nothing left. Usage: no_memory LIBRARY

#include <dlfcn.h>
#include <narrowmm/c/narrowmm.h>
#include <stdio.h>

void* __libc_malloc(size_t bytes);  // NOLINT(*-reserved-identifier, *-naming)

static volatile int exhausted;

// NOLINTNEXTLINE(readability-identifier-naming)
void* malloc(size_t bytes) { return exhausted ? NULL : __libc_malloc(bytes); }

int main(int argc, char** argv) {
  void* const library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (library == NULL) return 1;
  narrowmm_status (*const create)(narrowmm_context**) =
      dlsym(library, "narrowmm_context_create");
  const char* (*const last_error)(void) = dlsym(library, "narrowmm_last_error");
  narrowmm_context* context;
  exhausted = 1;
  const narrowmm_status status = create(&context);
  exhausted = 0;
  printf("%d: %s\n", status, last_error());
  return 0;
}

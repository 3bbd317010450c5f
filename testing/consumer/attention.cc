#include "narrowmm/attention/attention.h"

int main() {
  const float keys[] = {1, 1};
  const float values[] = {3, 5};
  float query = 1;
  auto cache = narrowmm::KvCache::Allocate({1, 1, 2});
  const bool ok = cache.ok() &&
                  cache->Append({keys, 2, 1}, {values, 2, 1}).ok() &&
                  narrowmm::Attend({&query, 1, 1}, *cache, {&query, 1, 1}).ok();
  return ok && query == 4 ? 0 : 1;
}

// Quantizes a layer to int4, and multiplies two rows by it.

#include <narrowmm/c/narrowmm.h>
#include <stdio.h>

enum { kM = 2, kK = 64, kN = 3 };

int main(void) {
  float w[kN * kK], x[kM * kK], y[kM * kN];
  for (int i = 0; i < kN * kK; ++i) w[i] = 0.5f;
  for (int i = 0; i < kM * kK; ++i) x[i] = 1.0f;

  narrowmm_weights* weights;
  narrowmm_status status = narrowmm_weights_pack(
      NARROWMM_KIND_INT4, (narrowmm_matrix){w, NARROWMM_F32, kN, kK, 0}, NULL,
      NULL, &weights);
  if (status == NARROWMM_OK) {
    status = narrowmm_matmul(
        (narrowmm_matrix){x, NARROWMM_F32, kM, kK, 0}, weights,
        (narrowmm_matrix){y, NARROWMM_F32, kM, kN, 0}, NULL, NULL);
  }
  narrowmm_weights_destroy(weights);

  if (status != NARROWMM_OK) {
    fprintf(stderr, "%s\n", narrowmm_last_error());
    return 1;
  }
  printf("y[0] = %g\n", y[0]);  // y[0] = 32
  return fflush(stdout) == 0 && !ferror(stdout) ? 0 : 1;
}

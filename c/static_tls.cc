// In a library that dlopen loads, glibc allocates a thread's own variables when
// it first uses one, as throwing bad_alloc does, and ends the program if it
// cannot. One access through a TLS descriptor makes it set them all aside as
// the library loads, if they fit in the 512 bytes that it keeps for this.

namespace narrowmm::c {

[[gnu::used, gnu::retain]] char* ReserveStaticTls() {
  thread_local char variable;
  return &variable;
}

}  // namespace narrowmm::c

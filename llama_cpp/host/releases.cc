#include "narrowmm/llama_cpp/host/releases.h"

#include <cstddef>

namespace narrowmm::llama_cpp {
namespace {

constexpr size_t Words(size_t count) { return count * sizeof(void*); }

// ggml has moved fields without changing its interface's number.
constexpr Layout LayoutOf(size_t interface, bool has_2d_copies, bool has_uid) {
  // How many functions were put into the middle of a table, or at its end.
  const size_t optimizer = interface >= 2 ? 1 : 0;
  const size_t copies = has_2d_copies ? 2 : 0;
  const size_t lists = interface >= 3 ? 1 : 0;

  Layout layout = {};
  layout.interface = interface;
  layout.tensor = {/*bytes=*/336,
                   /*type=*/{0},
                   /*buffer=*/{8},
                   /*ne=*/{16, 4},
                   /*nb=*/{48, 4},
                   /*op=*/{80},
                   /*op_params=*/{84, 16},
                   /*flags=*/{148},
                   /*src=*/{152, 10},
                   /*view_src=*/{232},
                   /*view_offs=*/{240},
                   /*data=*/{248},
                   /*name=*/{256, 64},
                   /*extra=*/{320}};
  layout.graph = {/*bytes=*/Words(has_uid ? 12 : 11),
                  /*n_nodes=*/{4},
                  /*nodes=*/{Words(2)},
                  /*use_counts=*/{Words(6)},
                  /*size=*/{Words(7)},
                  /*used=*/{Words(8)},
                  /*keys=*/{Words(9)},
                  /*uid=*/{Words(has_uid ? 11 : 0)}};
  layout.buffer_type = {/*get_name=*/{Words(0)},
                        /*alloc_buffer=*/{Words(1)},
                        /*get_alignment=*/{Words(2 + lists)},
                        /*get_alloc_size=*/{Words(4 + lists)},
                        /*is_host=*/{Words(5 + 2 * lists)},
                        /*device=*/{Words(6 + 2 * lists)},
                        /*context=*/{Words(7 + 2 * lists)}};
  layout.buffer = {/*free_buffer=*/{Words(0)},
                   /*get_base=*/{Words(1)},
                   /*init_tensor=*/{Words(2)},
                   /*memset_tensor=*/{Words(3)},
                   /*set_tensor=*/{Words(4)},
                   /*get_tensor=*/{Words(5)},
                   /*clear=*/{Words(7 + copies)},
                   /*buft=*/{Words(9 + copies + 3 * lists)},
                   /*context=*/{Words(10 + copies + 3 * lists)}};
  layout.backend = {/*free=*/{Words(2)},
                    /*graph_compute=*/{Words(11 + copies)},
                    /*device=*/{Words(14 + copies + optimizer)}};
  layout.device = {/*init_backend=*/{Words(5)},
                   /*get_buffer_type=*/{Words(6)},
                   /*reg=*/{Words(15)}};
  layout.registration = {/*api_version=*/{0},
                         /*get_name=*/{Words(1)},
                         /*get_device_count=*/{Words(2)}};
  layout.compute_params = {/*ith=*/{0},
                           /*nth=*/{4},
                           /*wsize=*/{Words(1)},
                           /*wdata=*/{Words(2)},
                           /*threadpool=*/{Words(3)}};
  layout.type_traits = {/*to_float=*/{Words(5)}};
  return layout;
}

constexpr Layout kLayouts[] = {
    LayoutOf(3, true, true),    // From 1.0.
    LayoutOf(2, true, true),    // From 0.10.
    LayoutOf(2, true, false),   // Shortly before it.
    LayoutOf(2, false, false),  // 0.9.
    LayoutOf(1, false, false),  // Before ggml had versions.
};

}  // namespace

absl::Span<const Layout> ReleasedLayouts() { return kLayouts; }

}  // namespace narrowmm::llama_cpp

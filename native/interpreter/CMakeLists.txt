# The interpreter's inner loop. It needs no Vulkan.
nanobind_add_module(_interpreter NOMINSIZE
  allocation.cpp atomics.cpp bits.cpp bounds.cpp cell.cpp convergence.cpp conversions.cpp
  floats.cpp functions.cpp integers.cpp machine.cpp matrices.cpp matrix_transfers.cpp memory.cpp
  module.cpp precision.cpp product.cpp program.cpp races.cpp registers.cpp subgroups.cpp
  trace.cpp transfers.cpp uncertainty.cpp unset.cpp)
target_compile_features(_interpreter PRIVATE cxx_std_17)
if(NOT MSVC)
  # Rounding is emulated with sums that must not be fused.
  target_compile_options(_interpreter PRIVATE -O2 -ffp-contract=off -fno-math-errno)
  set_source_files_properties(product.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()
install(TARGETS _interpreter LIBRARY DESTINATION coopcheck)

flopcast_module(execute USES compiler device LIBRARIES BLIS::serial libzip::zip Eigen3::Eigen)
# Tensors are bytes, seen as whichever type an operation needs.
target_compile_options(flopcast_execute PRIVATE
  -fno-strict-aliasing -fopenmp-simd -fno-trapping-math -fno-math-errno)

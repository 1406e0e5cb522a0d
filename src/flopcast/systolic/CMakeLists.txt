flopcast_module(systolic USES core)
set_source_files_properties(registers.cpp value_check.cpp PROPERTIES
  COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")

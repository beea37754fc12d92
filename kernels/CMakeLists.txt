find_package(dnnl 2.6 REQUIRED CONFIG)
find_package(OpenMP REQUIRED)

tactor_layer(kernels BELOW core wire LIBRARIES Eigen3::Eigen DNNL::dnnl OpenMP::OpenMP_CXX)

file(GLOB_RECURSE sources *.cpp)
tactor_vectorize(${sources})
# Copies by element size read a float as an integer.
target_compile_options(tactor_kernels PRIVATE -fno-strict-aliasing)

find_library(CAF_CORE_LIBRARY caf_core REQUIRED)

tactor_layer(actors BELOW core wire kernels LIBRARIES Boost::headers ${CAF_CORE_LIBRARY})

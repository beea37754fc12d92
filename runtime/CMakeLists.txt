tactor_layer(runtime BELOW core wire kernels actors LIBRARIES Boost::headers)

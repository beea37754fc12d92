tactor_layer(core LIBRARIES Boost::headers Eigen3::Eigen)
tactor_vectorize(elements.cpp)

tactor_layer(core LIBRARIES Eigen3::Eigen)
tactor_vectorize(elements.cpp)

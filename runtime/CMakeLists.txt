tactor_layer(runtime BELOW core wire kernels actors LIBRARIES Boost::headers)
tactor_inline_across(prepared_step.cpp session_state.cpp step.cpp fused/instructions.cpp
  fused/operands.cpp fused/procedure.cpp fused/program.cpp)

#include <tactor/graph_io.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "tests/wire/samples.hpp"

namespace tactor::test {
namespace {

bool same(const AttrValue& a, const AttrValue& b) {
  const auto equal = [&]<class T>(const T& value) {
    const T& other = std::get<T>(b);
    if constexpr (std::is_same_v<T, Tensor>) {
      return identical(value, other);
    } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
      return std::ranges::equal(value, other, identical);
    } else {
      return value == other;
    }
  };
  return a.index() == b.index() && std::visit(equal, a);
}

bool same(const std::vector<NodeDef>& a, const std::vector<NodeDef>& b) {
  const auto same_attr = [](const auto& x, const auto& y) {
    return x.first == y.first && same(x.second, y.second);
  };
  return std::ranges::equal(a, b, [&](const NodeDef& x, const NodeDef& y) {
    return x.name == y.name && x.op == y.op && x.inputs == y.inputs && x.device == y.device &&
           std::ranges::equal(x.attrs, y.attrs, same_attr);
  });
}

bool same(const FunctionDef& a, const FunctionDef& b) {
  const auto same_argument = [](const auto& x, const auto& y) {
    return x.name == y.name && x.dtype == y.dtype && x.rest == y.rest;
  };
  return std::ranges::equal(a.inputs, b.inputs, same_argument) &&
         std::ranges::equal(a.outputs, b.outputs, same_argument) && same(a.nodes, b.nodes) &&
         a.results == b.results && a.control_results == b.control_results &&
         a.is_stateful == b.is_stateful && (a.rest == b.rest || b.rest.empty());
}

/// A function of `b` that was not read from a file has no `rest` to compare.
bool same(const GraphDef& a, const GraphDef& b) {
  const auto same_function = [](const auto& x, const auto& y) {
    return x.first == y.first && same(x.second, y.second);
  };
  return a.producer == b.producer && same(a.nodes, b.nodes) &&
         std::ranges::equal(a.library.functions, b.library.functions, same_function) &&
         a.library.gradients == b.library.gradients &&
         a.library.registered_gradients == b.library.registered_gradients;
}

GraphDef sample_graph() {
  const Attrs attrs{
      {"int", std::numeric_limits<int64_t>::min()},
      {"float", 0.1F},
      {"bool", false},
      {"string", std::string("\0\xFF\"", 3)},
      {"type", DType::Half},
      {"shape", Shape{-1, 0, 3}},
      {"no_rank", Shape::unknown()},
      {"tensor", Tensor::vector<int16_t>({1, -2})},
      {"empty", std::vector<int64_t>{}},
      {"ints", std::vector<int64_t>{1, -1}},
      {"floats", std::vector<float>{std::numeric_limits<float>::infinity(), 1e-42F}},
      {"bools", std::vector<bool>{true, false}},
      {"strings", std::vector<std::string>{"", "b"}},
      {"types", std::vector<DType>{DType::Bool, DType::Resource}},
      {"shapes", std::vector<Shape>{Shape(), Shape::unknown()}},
      {"tensors", std::vector<Tensor>{Tensor::scalar<std::string>("s"), Tensor::scalar(true)}},
      {"function", FunctionRef{"f"}},
      {"functions", std::vector<FunctionRef>{{"f"}, {"g"}}},
  };
  const FunctionDef function{.inputs = {{"x", DType::Float}},
                             .outputs = {{"y", DType::Int32}},
                             .nodes = {{"n", "Size", {"x"}, "", {{"T", DType::Float}}}},
                             .results = {{"y", "n:output:0"}},
                             .control_results = {{"effect", "n"}},
                             .is_stateful = true};
  return {.nodes = {{"a", "Source"}, {"b", "Sink", {"a", "a:1", "^a"}, "/cpu:0", attrs}},
          .library = {{{"f", function}}, {{"f", "g"}}, {{"g", "Custom"}}}};
}

GraphDef parse_text(const std::string& text) { return parse_graph_def(text, Encoding::Text); }

std::string node_with(const std::string& value) {
  return fmt::format("node {{ name: 'c' op: 'Const' attr {{ key: 'v' value {{ {} }} }} }}", value);
}

std::string node_with(const std::string& type, int64_t size, const std::string& values) {
  return node_with(fmt::format("tensor {{ dtype: DT_{} tensor_shape {{ dim {{ size: {} }} }} {} }}",
                               type, size, values));
}

Tensor constant(const std::string& type, int64_t size, const std::string& values) {
  return std::get<Tensor>(parse_text(node_with(type, size, values)).nodes.at(0).attrs.at("v"));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(graph_io)

BOOST_AUTO_TEST_CASE(every_kind_of_attribute_and_tensor_survives_both_encodings) {
  std::mt19937 random(1);
  GraphDef graph = sample_graph();
  for (int round = 0; round < 10; ++round) {
    for (const DType dtype : value_types()) {
      graph.nodes.push_back(
          {"c", "Const", {}, "", {{"v", any_tensor(random, dtype, any_shape(random))}}});
    }
  }
  const TemporaryFolder folder;
  for (const char* name : {"g.pb", "g.pbtxt", "g.PbTxt", "g"}) {
    write_graph_def(folder / name, graph);
    BOOST_TEST(same(read_graph_def(folder / name), graph), name);
  }
  BOOST_TEST(read_file(folder / "g.PbTxt").starts_with("node {"));
  BOOST_TEST(files_in(folder.path()).size() == 4);
  BOOST_TEST(same(parse_graph_def(serialize_graph_def({.producer = 0})), {.producer = 0}));
}

BOOST_AUTO_TEST_CASE(the_last_listed_value_repeats) {
  BOOST_TEST(matches(constant("FLOAT", 3, "float_val: [1, 2]"), Tensor::vector<float>({1, 2, 2})));
  BOOST_TEST(matches(constant("INT8", 2, "int_val: -3"), Tensor::vector<int8_t>({-3, -3})));
  BOOST_TEST(matches(constant("INT64", 2, ""), Tensor::zeros<int64_t>({2})));
  BOOST_TEST(matches(constant("INT32", 0, "int_val: 7"), Tensor::zeros<int32_t>({0})));
  BOOST_TEST(matches(constant("HALF", 2, "half_val: 0x3C00"), Tensor::full({2}, Half(1))));
  BOOST_TEST(matches(constant("BFLOAT16", 2, "half_val: 0x4000"), Tensor::full({2}, BFloat16(2))));
  BOOST_TEST(matches(constant("COMPLEX64", 3, "scomplex_val: [1, 2, 3, 4]"),
                     Tensor::vector<Complex64>({{1, 2}, {3, 4}, {3, 4}})));
  BOOST_TEST(matches(constant("STRING", 3, "string_val: ['a', 'b']"),
                     Tensor::vector<std::string>({"a", "b", "b"})));
}

BOOST_AUTO_TEST_CASE(content_holds_strings_and_any_byte_for_true) {
  BOOST_TEST(matches(constant("STRING", 2, R"(tensor_content: '\001\002xyz')"),
                     Tensor::vector<std::string>({"x", "yz"})));
  BOOST_TEST(identical(constant("BOOL", 3, R"(tensor_content: '\000\002\377')"),
                       Tensor::vector<bool>({false, true, true})));
}

BOOST_AUTO_TEST_CASE(a_malformed_tensor_names_its_node) {
  BOOST_TEST(fails([] { constant("FLOAT", 2, "tensor_content: 'abc'"); }, Code::InvalidArgument,
                   {"Const 'c'", "8 bytes", "has 3"}));
  BOOST_TEST(fails([] { constant("FLOAT", -1, ""); }, Code::InvalidArgument, {"'c'", "[?]"}));
  BOOST_TEST(fails([] { constant("COMPLEX64", 1, "scomplex_val: 1"); }, Code::InvalidArgument));
  BOOST_TEST(fails([] { constant("STRING", 1LL << 40, "tensor_content: 'a'"); }, Code::DataLoss));
}

BOOST_AUTO_TEST_CASE(what_tactor_does_not_interpret_is_kept) {
  for (const char* value :
       {"placeholder: 'T'", "", "list { i: 1 func { name: 'f' } }", "list { i: 1 f: 2 }",
        "type: 999", "tensor { dtype: DT_QINT8 int_val: 3 }",
        "list { tensor { dtype: DT_VARIANT } }"}) {
    const GraphDef graph = parse_text(node_with(value));
    BOOST_TEST(std::holds_alternative<OpaqueAttr>(graph.nodes[0].attrs.at("v")), value);
    BOOST_TEST(same(parse_text(serialize_graph_def(graph, Encoding::Text)), graph), value);
    BOOST_TEST(same(parse_graph_def(serialize_graph_def(graph)), graph), value);
  }
  const GraphDef graph = parse_text(node_with("type: DT_FLOAT_REF"));
  BOOST_TEST(static_cast<int>(std::get<DType>(graph.nodes[0].attrs.at("v"))) == 101);
  BOOST_TEST(graph.producer == 0);
}

BOOST_AUTO_TEST_CASE(functions_keep_the_fields_that_tactor_does_not_use) {
  const GraphDef graph = parse_text(node_with("func { name: 'f' attr { key: 'on_call' } }") + R"(
      library { function {
        signature { name: 'f' summary: 'on_signature' input_arg { name: 'x' type_attr: 'on_input' } }
        attr { key: 'on_function' }
        arg_attr { key: 0 value { attr { key: 'on_argument' } } }
        resource_arg_unique_id { key: 0 value: 4321 } } })");
  BOOST_TEST(std::get<FunctionRef>(graph.nodes[0].attrs.at("v")).name == "f");
  BOOST_TEST((graph.library.functions.at("f").inputs.at(0).dtype == DType::Invalid));
  const std::string text = serialize_graph_def(graph, Encoding::Text);
  for (const char* word :
       {"on_call", "on_signature", "on_input", "on_function", "on_argument", "4321"}) {
    BOOST_TEST(text.find(word) != std::string::npos, word);
  }
  BOOST_TEST(same(parse_text(text), graph));
}

BOOST_AUTO_TEST_CASE(a_constant_in_a_function_is_checked_like_any_other) {
  const auto parse_in_function = [](std::string node) {
    node.insert(std::string_view("node").size(), "_def");
    parse_text("library { function { signature { name: 'f' } " + node + " } }");
  };
  BOOST_TEST(fails([&] { parse_in_function(node_with("FLOAT", 2, "tensor_content: 'abc'")); },
                   Code::InvalidArgument, {"function 'f'", "Const 'c'"}));
  BOOST_TEST(fails([&] { parse_in_function(node_with("FLOAT", 1LL << 50, "float_val: 1")); },
                   Code::ResourceExhausted, {"function 'f'", "limit"}));
}

BOOST_AUTO_TEST_CASE(a_small_file_cannot_take_unbounded_memory_or_stack) {
  BOOST_TEST(fails([] { constant("FLOAT", 1LL << 50, "float_val: 1"); }, Code::ResourceExhausted,
                   {"'c'", "limit"}));
  const std::string long_string = "string_val: '" + std::string(10'000, 'x') + "'";
  BOOST_TEST(fails([&] { constant("STRING", 1'000'000, long_string); }, Code::ResourceExhausted));
  std::string many;
  for (int i = 0; i < 1000; ++i) many += node_with("UINT8", 1 << 30, "");
  BOOST_TEST(fails([&] { parse_text(many); }, Code::ResourceExhausted));

  std::string deep = "node { experimental_type {";
  for (int i = 0; i < 100'000; ++i) deep += "args {";
  BOOST_TEST(fails([&] { parse_text(deep); }, Code::InvalidArgument, {"too deep"}));
}

BOOST_AUTO_TEST_CASE(text_from_windows_reads_as_the_clean_one) {
  std::string text = "\xEF\xBB\xBF# comment\r\n";
  for (const char c : serialize_graph_def(sample_graph(), Encoding::Text)) {
    text += c == '\n' ? "\r\n" : std::string(1, c);
  }
  BOOST_TEST(same(parse_text(text), sample_graph()));
}

BOOST_AUTO_TEST_CASE(other_files_are_named_for_what_they_are) {
  const TemporaryFolder folder;
  const auto refuses = [&](const char* name, const std::string& bytes, const char* words) {
    write_file(folder / name, bytes);
    return fails([&] { read_graph_def(folder / name); }, Code::InvalidArgument, {name, words});
  };
  BOOST_TEST(refuses("g.pbtxt", "node {\n  nome: 'a'\n}", "line 2, column 7"));
  BOOST_TEST(refuses("g.pbtxt", std::string("\xFF\xFEn\0o\0", 6), "UTF-16"));
  BOOST_TEST(refuses("g.pbtxt", "", "empty"));
  BOOST_TEST(refuses("g.pb", "", "empty"));
  BOOST_TEST(refuses("g.pb", node_with("i: 1"), ".pbtxt"));
  BOOST_TEST(refuses("saved_model.pb", std::string("\x08\x01\x12\0", 4), "SavedModel"));
  BOOST_TEST(refuses("m.onnx", "\x08\x07\x12\x07pytorch", "ONNX"));
  BOOST_TEST(fails([&] { read_graph_def(folder.path()); }, Code::InvalidArgument, {"folder"}));
  BOOST_TEST(fails([&] { read_graph_def(folder / "none.pb"); }, Code::NotFound, {"none.pb"}));
}

// The format has no checksum, so damage may give another graph; that one must be sound.
BOOST_AUTO_TEST_CASE(damage_gives_an_error_or_a_graph_that_round_trips) {
  for (const Encoding encoding : {Encoding::Binary, Encoding::Text}) {
    for_each_damage(serialize_graph_def(sample_graph(), encoding), [&](const std::string& bytes) {
      std::string once;
      try {
        once = serialize_graph_def(parse_graph_def(bytes, encoding));
      } catch (const Error& error) {
        BOOST_TEST((error.code() != Code::Internal), error.what());
        return;
      }
      BOOST_TEST((serialize_graph_def(parse_graph_def(once)) == once));
    });
  }
}

BOOST_AUTO_TEST_CASE(a_failed_write_leaves_the_old_file) {
  const TemporaryFolder folder;
  const auto path = folder / "g.pb";
  write_file(path, "old");
  const GraphDef huge{{{"big", "Const", {}, "", {{"value", Tensor(DType::UInt8, {1LL << 31})}}}}};
  BOOST_TEST(fails([&] { write_graph_def(path, huge); }, Code::ResourceExhausted,
                   {"g.pb", "'big'", "2 GiB"}));
  BOOST_TEST(fails([&] { with_file_limit(10, [&] { write_graph_def(path, sample_graph()); }); },
                   Code::ResourceExhausted, {"g.pb"}));
  BOOST_TEST(read_file(path) == "old");
  BOOST_TEST(files_in(folder.path()) == Names{"g.pb"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test

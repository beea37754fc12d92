#include "wire/npy_header.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "core/check.hpp"
#include "wire/bytes.hpp"

namespace tactor::wire {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMaxHeaderBytes = 65535;

struct TypeCode {
  DType dtype;
  std::string_view code;
};

constexpr std::array<TypeCode, 15> kTypeCodes{{
    {DType::Bool, "b1"},
    {DType::Int8, "i1"},
    {DType::Int16, "i2"},
    {DType::Int32, "i4"},
    {DType::Int64, "i8"},
    {DType::UInt8, "u1"},
    {DType::UInt16, "u2"},
    {DType::UInt32, "u4"},
    {DType::UInt64, "u8"},
    {DType::Half, "f2"},
    {DType::Float, "f4"},
    {DType::Double, "f8"},
    {DType::Complex64, "c8"},
    {DType::Complex128, "c16"},
    {DType::BFloat16, "V2"},
}};

/// Reads the pieces of a Python literal.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  static void check(bool condition, std::string_view wanted) {
    if (!condition) fail(Code::DataLoss, "the header is damaged: expected {}", wanted);
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) { check(accept(token), token); }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    check(quote == '"' || accept("'"), "a string");
    const size_t end = rest_.find(quote);
    check(end != std::string_view::npos, "a closing quote");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  int64_t size() {
    skip_spaces();
    int64_t value = 0;
    const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    check(parsed.ec == std::errc() && value >= 0, "a size");
    rest_.remove_prefix(parsed.ptr - rest_.data());
    accept("L");  // Python 2 wrote long integers so.
    return value;
  }

  /// Calls `item` for each element between the brackets.
  template <class Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  bool at_end() {
    skip_spaces();
    return rest_.empty();
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  std::string_view rest_;
};

void parse_type(std::string_view descr, NpyHeader& header) {
  header.big_endian = descr.starts_with('>');
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  require(!code.starts_with('O'),
          "it holds pickled Python objects: convert them with astype(bytes) or to a number type");
  if (code.starts_with('S') || code.starts_with('U')) {
    Scanner digits(code.substr(1));
    const int64_t width = digits.size();
    // With no width, a few bytes could stand for any number of strings.
    Scanner::check(digits.at_end() && width > 0 && width <= INT32_MAX, "a string's width");
    header.dtype = DType::String;
    header.unicode = code[0] == 'U';
    header.item_size = header.unicode ? 4 * width : width;
    return;
  }
  const auto* entry = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (entry == kTypeCodes.end()) {
    fail(Code::Unimplemented, "NumPy's type '{}' is not supported", descr);
  }
  header.dtype = entry->dtype;
  header.item_size = static_cast<int64_t>(size_of(entry->dtype));
}

NpyHeader parse_dictionary(std::string_view text) {
  NpyHeader header;
  Scanner scanner(text);
  std::set<std::string_view> keys;
  scanner.list("{", "}", [&] {
    const std::string_view key = scanner.string();
    keys.insert(key);
    scanner.expect(":");
    if (key == "descr") {
      if (scanner.accept("[")) fail(Code::Unimplemented, "structured arrays are not supported");
      parse_type(scanner.string(), header);
    } else if (key == "fortran_order") {
      header.fortran_order = scanner.accept("True");
      Scanner::check(header.fortran_order || scanner.accept("False"), "True or False");
    } else {
      Scanner::check(key == "shape", "descr, fortran_order or shape");
      Dims dims;
      scanner.list("(", ")", [&] { dims.push_back(scanner.size()); });
      header.shape = std::move(dims);
    }
  });
  Scanner::check(keys.size() == 3 && scanner.at_end(), "just descr, fortran_order and shape");
  return header;
}

}  // namespace

NpyHeader read_npy_header(const InputFile& file) {
  constexpr int64_t kLead = kMagic.size() + 2;
  const std::string lead = file.read(0, std::min(kLead, file.size()));
  require(!lead.starts_with("PK"), "it is an .npz archive: save each array with numpy.save");
  require(lead.size() == kLead && lead.starts_with(kMagic), "not an .npy file");
  const int major = static_cast<uint8_t>(lead[kLead - 2]);
  const int minor = static_cast<uint8_t>(lead[kLead - 1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail(Code::Unimplemented, "version {}.{} of the .npy format is not supported", major, minor);
  }
  const int64_t length_bytes = major == 1 ? 2 : 4;
  int64_t length = 0;
  file.read(kLead, length_bytes, &length);
  require(length <= kMaxHeaderBytes, "a header of {} bytes is past the limit of {}", length,
          kMaxHeaderBytes);
  NpyHeader header = parse_dictionary(file.read(kLead + length_bytes, length));
  header.offset = kLead + length_bytes + length;
  return header;
}

std::string format_npy_header(DType dtype, int64_t item_size, const Shape& shape) {
  const std::string code =
      dtype == DType::String
          ? fmt::format("S{}", item_size)
          : std::string(std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype)->code);
  std::string sizes;
  for (const int64_t size : shape.dims()) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                 dtype == DType::String || item_size == 1 ? '|' : '<', code, sizes);
  // The elements start at a multiple of 64 bytes, after a line end.
  constexpr size_t kAlignment = 64;
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % kAlignment, ' ').push_back('\n');
  const auto length = static_cast<uint16_t>(text.size());
  return std::string(kMagic).append({1, 0}).append(bytes_of(length)).append(text);
}

}  // namespace tactor::wire

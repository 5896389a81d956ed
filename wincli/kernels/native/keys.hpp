// Values as signed integers of the same size and order, so that one set of rank kernels serves every type.
#pragma once

#include "lift.hpp"

namespace wincli {

// Absent cells have the highest key, and so come last. An integer may share it: counts tell them apart.
template <class Key>
constexpr Key kAbsentKey = std::numeric_limits<Key>::max();

// Each is its own inverse. Unsigned integers flip their top bit, and negative floats all their others.
template <class Key>
Key flip_sign(Key bits) {
  return bits ^ std::numeric_limits<Key>::min();
}
template <class Key>
Key flip_negative(Key bits) {
  return bits ^ (bits < 0 ? std::numeric_limits<Key>::max() : 0);
}

inline void to_keys(const View& out, const View& in, Type type) {
  if (type.kind == 'i') return copy(out, in);
  if (type.kind == 'u') {
    return with_signed(type.size, [&](auto zero) {
      using Key = decltype(zero);
      map<Key, Key>([](Key bits) { return flip_sign(bits); }, out, in);
    });
  }
  with_float(type, [&](auto zero) {
    using T = decltype(zero);
    using Key = std::make_signed_t<Unsigned<sizeof(T)>>;
    map<Key, T>([](T value) { return flip_negative(bit_cast<Key>(value + 0)); }, out, in);  // -0 equals 0
  });
}

inline void from_keys(const View& out, const View& keys, Type type) {
  if (!type.is_float()) return to_keys(out, keys, type);
  with_signed(type.size, [&](auto zero) {
    using Key = decltype(zero);
    map<Key, Key>([](Key key) { return flip_negative(key); }, out, keys);
  });
}

class Keys : public Lifted {
 public:
  using Lifted::Lifted;

  // Whether a NaN that is not missing has been read so far. Its key may be anything.
  bool met_nan() const { return met_nan_; }

 private:
  void lift_values(const Values& values, const View& out) override {
    to_keys(out, values.cells, values.type);
    if (values.type.is_float() && !input_.skips_nan && !met_nan_) {
      met_nan_ = with_float(values.type, [&](auto zero) {
        using T = decltype(zero);
        return any<T>([](T value) { return value != value; }, values.cells);
      });
    }
  }

  bool met_nan_ = false;
};

}  // namespace wincli

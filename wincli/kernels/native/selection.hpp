// Order statistics of windows that share little, one window at a time, in time linear in its size.
#pragma once

#include "order_statistic.hpp"

namespace wincli {

// Quickselect, and the same partitions for a mode.
template <class Key>
class Selector {
 public:
  // Reorders the first plane of `keys`, using the second. `count` of them are present.
  static void answer(const View& keys, double count, const Statistic& statistic, const View& out) {
    const Span all{keys.as<Key>(), keys.plane(1).as<Key>(), keys.shape.product()};
    Key answers[2] = {};
    if (statistic.quantile) {
      Selector().select(all, statistic.rank_below(count), statistic.rank_above(count), answers);
    } else {
      Index most = 0;
      Selector().find_mode(all, all.size - Index(count), most, answers[0]);
    }
    for (int plane = 0; plane < out.cell.planes; ++plane)
      std::memcpy(out.data + plane * out.plane_stride, answers + plane, sizeof(Key));
  }

 private:
  // Keys, and as much room to move them to.
  struct Span {
    Key *keys, *spare;
    Index size;
  };
  struct Parts {
    Span lower, higher;
    Key pivot;
  };

  // Without branches, which would be taken at random. Keys that equal the pivot are dropped.
  Parts partition(Span all) {
    const auto sample = [&] {
      random_ = random_ * 6364136223846793005u + 1;
      return all.keys[Index((random_ >> 11) * 0x1p-53 * all.size)];
    };
    const Key a = sample(), b = sample(),
              pivot = std::max(std::min(a, b), std::min(std::max(a, b), sample()));
    Key *lower = all.spare, *higher = all.spare + all.size;
    for (Index place = 0; place < all.size; ++place) {
      const Key key = all.keys[place];
      *lower = higher[-1] = key;
      lower += key < pivot;
      higher -= key > pivot;
    }
    const Index skipped = higher - all.spare;
    return {
        {all.spare, all.keys, lower - all.spare}, {higher, all.keys + skipped, all.size - skipped}, pivot};
  }

  // `next` is `rank` or the one after it.
  void select(Span span, Index rank, Index next, Key* answers) {
    while (true) {
      const Parts parts = partition(span);
      const Index not_higher = span.size - parts.higher.size;
      if (rank < parts.lower.size) {
        answers[1] = parts.pivot;  // the lowest key above what is left
        span = parts.lower;
      } else if (rank >= not_higher) {
        rank -= not_higher;
        next -= not_higher;
        span = parts.higher;
      } else {
        answers[0] = parts.pivot;
        if (next < span.size) {
          answers[1] = next < not_higher
                           ? parts.pivot
                           : *std::min_element(parts.higher.keys, parts.higher.keys + parts.higher.size);
        }
        return;
      }
    }
  }

  void find_mode(Span span, Index absent, Index& most, Key& mode) {
    while (span.size && span.size >= most) {
      const Parts parts = partition(span);
      const Index equal =
          span.size - parts.lower.size - parts.higher.size - (parts.pivot == kAbsentKey<Key> ? absent : 0);
      if (equal > most || (equal == most && parts.pivot < mode)) most = equal, mode = parts.pivot;
      // The smaller part first, which bounds the depth.
      const bool is_lower_smaller = parts.lower.size < parts.higher.size;
      find_mode(is_lower_smaller ? parts.lower : parts.higher, absent, most, mode);
      span = is_lower_smaller ? parts.higher : parts.lower;
    }
  }

  // Only the time depends on the pivots.
  std::uint64_t random_ = 1;
};

class Selected : public OrderStatistic {
 public:
  explicit Selected(const Inputs& inputs) : OrderStatistic(inputs) {
    // The cells between a window's taps are read too, so the windows that lie among them share a block.
    for (const AxisWindows& windows : axes_) {
      if (windows.taps.dilation > 1)
        grain[windows.axis] = ceil_div(windows.taps.extent(), windows.taps.stride);
    }
  }

  void fill(const Box& box, const View& target) override {
    Dims widths;
    for (const AxisWindows& windows : axes_) widths.push(windows.taps.width);
    const Block gathered(widths, {cell.itemsize, 2});
    const auto answer =
        with_signed(cell.itemsize, [](auto zero) { return &Selector<decltype(zero)>::answer; });
    each_block(box, hull_block(box.shape), [&](const Box& block) {
      const Block hull = keys_->read(hull_of(block)), counts = counts_->read(block);
      each_block(block, Dims::filled(block.shape.rank, 1), [&](const Box& output) {
        View taps = hull;
        for (const AxisWindows& windows : axes_) {
          const int axis = windows.axis;
          taps.data += (output.start[axis] - block.start[axis]) * windows.taps.stride * hull.strides[axis];
          taps.strides[axis] *= windows.taps.dilation;
        }
        copy(gathered.plane(0), taps);
        answer(footprint_ ? within_footprint(gathered) : View(gathered),
               *counts.cut(output, block.start).as<double>(), statistic_, target.cut(output, box.start));
      });
    });
    write_values(target, target);
  }

 private:
  // Moves those keys to the front.
  View within_footprint(View keys) const {
    with_signed(cell.itemsize, [&](auto zero) {
      auto *all = keys.as<decltype(zero)>(), *kept = all;
      for (Index tap = 0, taps = keys.shape.product(); tap < taps; ++tap) {
        *kept = all[tap];
        kept += footprint_[tap];
      }
    });
    keys.shape = Dims::filled(1, taps_);
    return keys;
  }
};

}  // namespace wincli

// Sums over long windows that lie apart along the last axis.
#pragma once

#include "axis_fold.hpp"

namespace wincli {

// A source may add its cells up as it makes them.
class LineTotals : public Source {
 public:
  // Longer ones would lose digits, since these sums are not pairwise.
  static bool suits(const AxisWindows& windows) {
    const Taps& taps = windows.taps;
    return taps.dilation == 1 && taps.stride >= taps.width && taps.width >= 8 * kLineLanes &&
           taps.width <= 8192;
  }

  LineTotals(SourcePointer cells, const AxisWindows& windows)
      : Source(*cells), cells_(std::move(cells)), windows_(windows) {
    domain = domain.with(windows.axis, 0, windows.count);
  }

  void fill(const Box& box, const View& target) override {
    Reading reading(box.shape.rank);
    reading.stride[windows_.axis] = windows_.taps.width;
    const Dims shape = block_shape(box.shape, grain, cell, reading).with(windows_.axis, 1);
    each_block(box, shape, [&](const Box& block) {
      const Box lines =
          block.with(windows_.axis, windows_.start(block.start[windows_.axis]), windows_.taps.width);
      cells_->total_lines(lines, target.cut(block, box.start));
    });
  }

 private:
  SourcePointer cells_;
  AxisWindows windows_;
};

}  // namespace wincli

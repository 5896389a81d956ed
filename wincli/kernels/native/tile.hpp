// One tile of a windowed reduction, and the chain of sources that folds its windows.
#pragma once

#include "lift.hpp"
#include "line_totals.hpp"
#include "long_fold.hpp"
#include "numbered.hpp"
#include "ordered_folds.hpp"
#include "padded.hpp"
#include "stencil.hpp"
#include "tap_counts.hpp"

namespace wincli {

struct Tile {
  Input input;
  // What fills the positions that `margins` leave to a constant.
  std::optional<Input> constant;
  // These three have an entry for every axis.
  std::vector<AxisWindows> axes;
  std::vector<Margins> margins;
  Dims index_steps;
  Index first_index = 0;
  std::optional<Pattern> pattern;
  // In place of windows of one width: spans along some axes, or a scan along one. `lengths` then has the
  // cells of each result, as doubles.
  std::vector<std::pair<int, Spans>> spans;
  int scanned_axis = -1;
  Block restarts, lengths;

  Box outputs() const {
    Dims shape;
    for (const AxisWindows& windows : axes) shape.push(windows.count);
    return Box::whole(shape);
  }

  // The state of each window.
  SourcePointer folded(const Part& part) const {
    SourcePointer cells = part.stored ? SourcePointer(std::make_shared<Stored>(*part.stored))
                                      : std::make_shared<Lifted>(input, part);
    // Padding one axis at a time keeps the others from multiplying it, but only cells can be repeated so.
    const bool is_filled_first = constant || part.has_index();
    if (is_filled_first) cells = filled(std::move(cells), part, constant_state<Lifted>(part));
    if (part.has_index() && !part.stored)
      cells = std::make_shared<Numbered>(std::move(cells), first_index, index_steps);

    if (restarts) {
      const View carry =
          part.carry ? *part.carry : part.identity.broadcast(outputs().shape.with(scanned_axis, 1));
      return std::make_shared<ScanFold>(std::move(cells), part.fold, scanned_axis, carry,
                                        restarts.as<std::uint8_t>());
    }
    for (const auto& [axis, own] : spans)
      cells = std::make_shared<SpanFold>(std::move(cells), part.fold, part.identity, axis, own);
    if (!spans.empty()) return cells;
    if (pattern && pattern->footprint) return over_footprint(std::move(cells), part, is_filled_first);
    bool is_computed = false;
    // Weighing costs more than adding, so it is not stored in between if that can be helped.
    const bool totals_lines = input.weights && !pattern && part.is_weighted && part.type == kDouble &&
                              part.fold.cell().planes == 1 && LineTotals::suits(axes.back());
    if (totals_lines) {
      const int last = axes.back().axis;
      cells = std::make_shared<Padded>(std::move(cells), last, margins[last], part.identity);
      cells = std::make_shared<LineTotals>(std::move(cells), axes.back());
    }
    for (const AxisWindows& windows : axes) {
      const int axis = windows.axis;
      if (totals_lines && &windows == &axes.back()) continue;
      const Margins rest = is_filled_first ? Margins::none(margins[axis].size()) : margins[axis];
      const Index reach = windows.taps.reach(windows.count);
      if (windows.is_untouched() && rest.is_plain() && rest.count == windows.count) continue;
      cells = std::make_shared<Padded>(std::move(cells), axis, rest, part.identity);
      cells->domain = cells->domain.with(axis, windows.first, reach);
      if (is_computed && needs_slabs(windows, *cells))
        cells = std::make_shared<Slabs>(std::move(cells), axis);
      const Factor* factor = factor_for(part, axis);
      cells = factor
                  ? std::make_shared<KernelFold>(std::move(cells), part.fold, std::vector{windows}, *factor)
                  : fold_axis(std::move(cells), part.fold, windows);
      is_computed = true;
    }
    return cells;
  }

  // The cells of each window, as float64: those that `presence` folds, or else all that the geometry gives.
  SourcePointer counts(const Part* presence) const {
    if (presence) return std::make_shared<Converted>(folded(*presence), presence->type, kDouble);
    if (lengths) return std::make_shared<Stored>(lengths);
    if (pattern) return std::make_shared<Uniform>(pattern->cells, outputs());
    Dims sizes;
    for (const Margins& one : margins) sizes.push(one.size());
    return std::make_shared<TapCounts>(axes, sizes, outputs());
  }

  template <class Lifting>
  std::shared_ptr<Lifting> constant_state(const Part& part) const {
    return constant ? std::make_shared<Lifting>(*constant, part) : nullptr;
  }

  // The cells with the padding of every axis.
  SourcePointer filled(SourcePointer cells, const Part& part, const SourcePointer& constant_cell) const {
    for (const AxisWindows& windows : axes) {
      cells = std::make_shared<Padded>(std::move(cells), windows.axis, margins[windows.axis], part.identity,
                                       constant_cell);
    }
    return cells;
  }

 private:
  const Factor* factor_for(const Part& part, int axis) const {
    if (!pattern || !part.is_weighted || part.lift == "presence") return nullptr;
    for (const Factor& factor : pattern->factors) {
      if (factor.axis == axis) return &factor;
    }
    return nullptr;
  }

  SourcePointer over_footprint(SourcePointer cells, const Part& part, bool is_filled) const {
    for (const AxisWindows& windows : axes) {
      const Margins& own = margins[windows.axis];
      cells = std::make_shared<Padded>(std::move(cells), windows.axis,
                                       is_filled ? Margins::none(own.size()) : own, part.identity);
    }
    if (const Factor* factor = factor_for(part, -1))
      return std::make_shared<KernelFold>(std::move(cells), part.fold, axes, *factor);
    return std::make_shared<FootprintFold>(std::move(cells), part.fold, axes, *pattern);
  }

  // A short halo along the rows is cheaper to compute twice than to keep.
  static bool needs_slabs(const AxisWindows& windows, const Source& cells) {
    constexpr Index kMostRecomputedBytes = 1 << 19;
    const Index row_bytes =
        std::max(windows.taps.reach(windows.grain()) * windows.spacing * cells.cell.bytes(), kRunBytes);
    const bool is_short = row_bytes == kRunBytes && cells.grain.product() * row_bytes <= kMostRecomputedBytes;
    return (windows.overlap() && !is_short) || LongFold::suits(windows);
  }
};

}  // namespace wincli

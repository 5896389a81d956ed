// Order statistics of small windows, by a sorting network that runs on many windows side by side.
#pragma once

#include "order_statistic.hpp"

namespace wincli {

// From kernels/network.py. It sorts a group of windows that are neighbours along `axis`, sharing work.
// Its slots are numbered: first the taps, then those that hold results, then the temporary ones.
struct Network {
  struct Step {
    // Where the lower and the higher of two slots go; -1 if nothing needs it.
    std::int64_t low, high, a, b;
  };
  int axis;
  Index group, taps, kept, slots, ranks, step_count;
  // For each tap, its offset along each axis. For each window, the slot of each rank that is kept.
  const std::int64_t *offsets, *results;
  const Step* steps;
};

// Runs the steps on `lanes` lanes, a few vectors at a time. Each slot before `network.kept` is that long.
template <class Key>
void run_network(const Network& network, std::vector<char*> slots, Index lanes) {
  constexpr Index kBytes = Block::kSlack, kLanes = kBytes / sizeof(Key);
  const Block temporary(Dims::filled(1, kBytes * (network.slots - network.kept)), kByte.cell());
  for (Index slot = network.kept; slot < network.slots; ++slot)
    slots.push_back(temporary.data + (slot - network.kept) * kBytes);
  const auto at = [table = slots.data()](Index slot) { return reinterpret_cast<Key*>(table[slot]); };

  for (Index done = 0; done < lanes; done += kLanes) {
    for (const Network::Step *step = network.steps, *end = step + network.step_count; step < end; ++step) {
      const auto exchange = [a = at(step->a), b = at(step->b)](auto low, auto high) {
        WINCLI_INDEPENDENT WINCLI_UNROLLED for (Index lane = 0; lane < kLanes; ++lane) {
          const Key first = a[lane], second = b[lane];
          if constexpr (std::is_pointer_v<decltype(low)>) low[lane] = first < second ? first : second;
          if constexpr (std::is_pointer_v<decltype(high)>) high[lane] = first < second ? second : first;
        }
      };
      if (step->low < 0) {
        exchange(nullptr, at(step->high));
      } else if (step->high < 0) {
        exchange(at(step->low), nullptr);
      } else {
        exchange(at(step->low), at(step->high));
      }
    }
    for (Index slot = 0; slot < network.kept; ++slot) slots[slot] += kBytes;
    Readahead::of_this_thread().worked(network.step_count * kBytes);
  }
}

// In each lane of the sorted rows, the first of the longest runs among the `counts` first keys.
template <class Key, class Count = std::make_unsigned_t<Key>>
void pick_modes(Key* mode, const std::vector<char*>& rows, const Count* counts, Index lanes) {
  std::vector<Count> run_lengths(lanes), longest_lengths(lanes);
  Count *run = run_lengths.data(), *longest = longest_lengths.data();
  std::memcpy(mode, rows[0], lanes * sizeof(Key));
  for (Count rank = 1; rank < rows.size(); ++rank) {
    const Key *keys = reinterpret_cast<Key*>(rows[rank]), *before = reinterpret_cast<Key*>(rows[rank - 1]);
    WINCLI_INDEPENDENT
    for (Index lane = 0; lane < lanes; ++lane) {
      const Count length = (run[lane] + 1) & -Count((keys[lane] == before[lane]) & (rank < counts[lane]));
      const Count record = longest[lane];
      mode[lane] ^= (mode[lane] ^ keys[lane]) & -Key(length > record);
      longest[lane] = length > record ? length : record;
      run[lane] = length;
    }
  }
}

class Sorted : public OrderStatistic {
 public:
  // `whole` keeps only the ranks that windows without absent cells need.
  Sorted(const Inputs& inputs, const Network& whole, const Network& partial)
      : OrderStatistic(inputs), whole_(whole), partial_(partial) {
    grain[whole.axis] = whole.group;
  }

  void fill(const Box& box, const View& target) override {
    // A block has dozens of slots, which share the cache.
    Dims shape = box.shape.with(whole_.axis, ceil_div(box.shape[whole_.axis], whole_.group));
    shape = block_shape(shape, Dims::filled(shape.rank, 1), {16 * cell.itemsize, 1}, Reading(shape.rank));
    shape[whole_.axis] *= whole_.group;
    each_block(box, shape, [&](const Box& block) { sort_block(block, target.cut(block, box.start)); });
  }

 private:
  void sort_block(const Box& box, const View& target) {
    const Block counts = counts_->read(box);
    const bool is_whole = !any_below(taps_, counts);
    const Network& network = is_whole ? whole_ : partial_;
    const int axis = network.axis;
    const Dims groups = box.shape.with(axis, ceil_div(box.shape[axis], network.group));
    const Block hull = read_hull(box.with(axis, box.start[axis], groups[axis] * network.group));

    // A plane for each slot that outlives a run of the network, with a lane for each group.
    const Index lanes = groups.product();
    const Block memory(Dims::filled(1, lanes * cell.itemsize + Block::kSlack), {1, int(network.kept)});
    const Block scratch(groups, cell);
    const auto slot_view = [&](char* data) {
      return View{data, {cell.itemsize, 1}, 0, groups, scratch.strides};
    };
    std::vector<char*> slots;
    for (Index slot = 0; slot < network.kept; ++slot)
      slots.push_back(memory.data + slot * memory.plane_stride);
    View taps = hull;
    for (int other = 0; other < groups.rank; ++other) {
      taps =
          taps.slice(other, 0, groups[other], axes_[other].taps.stride * (other == axis ? network.group : 1));
    }
    for (Index tap = 0; tap < network.taps; ++tap) {
      taps.data = hull.data;
      for (int other = 0; other < groups.rank; ++other)
        taps.data += network.offsets[tap * groups.rank + other] * hull.strides[other];
      if (taps.is_dense()) {
        slots[tap] = taps.data;
      } else {
        copy(slot_view(slots[tap]), taps);
      }
    }
    with_signed(cell.itemsize, [&](auto zero) { run_network<decltype(zero)>(network, slots, lanes); });

    for (Index window = 0; window < std::min(network.group, box.shape[axis]); ++window) {
      const auto own = [&](const View& all) {
        return all.slice(axis, window, ceil_div(box.shape[axis] - window, network.group), network.group);
      };
      const View out = own(target);
      std::vector<char*> ranked;
      for (Index rank = 0; rank < network.ranks; ++rank)
        ranked.push_back(slots[network.results[window * network.ranks + rank]]);
      if (is_whole && statistic_.quantile) {
        for (int plane = 0; plane < cell.planes; ++plane)
          copy(out.plane(plane), slot_view(plane ? ranked.back() : ranked[0]));
        continue;
      }
      const Type count_type{'u', statistic_.quantile ? 2 : cell.itemsize};
      const Block present(groups, count_type.cell());
      with_size(count_type.size, [&](auto zero) { fill_with_number(present, decltype(zero)(taps_)); });
      if (!is_whole) convert(present.cut(Box::whole(out.shape)), count_type, own(counts), kDouble);
      with_signed(cell.itemsize, [&](auto zero) {
        using Key = decltype(zero);
        if (statistic_.quantile) return pick_quantiles<Key>(scratch, ranked, present.as<std::uint16_t>());
        pick_modes(scratch.as<Key>(), ranked, present.as<std::make_unsigned_t<Key>>(), lanes);
      });
      copy(out, scratch);
    }
  }

  template <class Key>
  void pick_quantiles(const View& answers, const std::vector<char*>& ranked,
                      const std::uint16_t* counts) const {
    for (int plane = 0; plane < cell.planes; ++plane) {
      std::vector<const Key*> rows(taps_ + 1);
      for (Index count = 0; count <= taps_; ++count) {
        rows[count] = reinterpret_cast<Key*>(
            ranked[plane ? statistic_.rank_above(count) : statistic_.rank_below(count)]);
      }
      Key* out = answers.plane(plane).as<Key>();
      for (Index lane = 0, lanes = answers.shape.product(); lane < lanes; ++lane)
        out[lane] = rows[counts[lane]][lane];
    }
  }

  const Network &whole_, &partial_;
};

}  // namespace wincli

// The kernel for segments: folding rows into a table by their ids.
#pragma once

#include "lift.hpp"
#include "tree.hpp"

namespace wincli {

struct Rows {
  // Rows by columns.
  Input input;
  // A line each: the id of every row and, if a part has an index, its position.
  View ids;
  Type id_type;
  std::optional<View> positions;
  // The id of a table's first row. Rows whose id the table lacks are skipped.
  std::uint64_t first;
};

struct Table {
  Part part;
  View states;
};

// For each row, its row of the table or -1.
inline Block table_rows(const Rows& rows, Index first_row, Index count, Index size) {
  Block places(Dims::filled(1, count), {sizeof(std::int32_t), 1});
  const View ids = rows.ids.slice(0, first_row, count);
  expect_next(ids);
  with_integer(rows.id_type, [&](auto zero) {
    using Id = decltype(zero);
    const std::uint64_t highest = std::numeric_limits<Id>::max();
    if (rows.first > highest) return fill_with_number(places, std::int32_t(-1));
    const Id first = rows.first, last = std::min(rows.first + size - 1, highest);
    using Offset = std::make_unsigned_t<Id>;
    const auto place = [=](Id id) {
      return ((id >= first) & (id <= last)) ? std::int32_t(Offset(id) - Offset(first)) : -1;
    };
    map<std::int32_t, Id>(place, places, ids);
  });
  return places;
}

inline void fold_segments(const Rows& rows, const std::vector<Table>& tables) {
  const View& stored = rows.input.stored;
  const Index cells = 2 * kBlockBytes / tables[0].states.cell.bytes();
  // A block follows the order of the memory.
  const bool is_by_column = stored.fastest_first()[0] == 0 && stored.shape[0] > 2 * kShortLine;
  Dims shape = Dims::filled(
      2, std::min(is_by_column ? std::max(cells / stored.shape[0], kShortLine) : cells, stored.shape[1]));
  shape[0] = cells / shape[1];

  each_block(Box::whole(stored.shape), shape, [&](const Box& block) {
    const Index count = block.shape[0], columns = block.shape[1];
    const Block places = table_rows(rows, block.start[0], count, tables[0].states.shape[0]);
    const std::int32_t* place = places.as<std::int32_t>();
    const auto differs = [first = *place](std::int32_t other) { return other != first; };
    const bool is_one_run = count > 2 && place[0] == place[count - 1] && !any<std::int32_t>(differs, places);
    for (const auto& [part, table] : tables) {
      Block states = Lifted(rows.input, part).read_for_fold(block);
      if (part.has_index())
        set_index(states, rows.positions->slice(0, block.start[0], count).with_axis(columns, 0));
      const View target = table.slice(1, block.start[1], columns);
      if (is_one_run) {
        // One after another, rows would wait for each other's sums.
        const Block total(block.shape.with(0, 1), table.cell);
        WindowTree{part.fold, 0, 0}.fold_into(total, states, {count, 2 * count + 1, 1, 0});
        part.fold.scatter(target, total, place);
        continue;
      }
      if (states.strides[columns > 1] != states.cell.itemsize) states = copy_of(states);
      const Index strip = std::max<Index>(256 / columns, 1);
      for (Index row = 0; row < count; row += strip) {
        Readahead::of_this_thread().worked(strip * columns * table.cell.bytes());
        part.fold.scatter(target, states.slice(0, row, std::min(strip, count - row)), place + row);
      }
    }
  });
}

}  // namespace wincli

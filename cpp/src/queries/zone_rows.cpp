#include "queries/zone_rows.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

namespace mdcrbm {
namespace {

template <typename Key>
using Offsets =
    std::map<Key, std::int32_t, std::less<>, FromArena<std::pair<const Key, std::int32_t>>>;

template <typename T>
void copy_run(const T* from, std::int64_t stride, int columns, std::int64_t count, Grid<T>& to) {
  for (int column = 0; column < columns; ++column) {
    std::copy_n(from + column * stride, count, &to(column, 0));
  }
}

}  // namespace

ZoneRows::ZoneRows(const Layout& layout, Cells cells, std::int64_t first, std::int64_t count)
    : columns(layout.columns()),
      rows(count),
      has_leans(cells.leans != nullptr),
      states(columns, count, kUnknown),
      leans(has_leans ? columns : 0, count, 0.0F),
      mask_of(0, count, -1) {
  copy_run(cells.states + first, cells.rows, columns, count, states);
  if (has_leans) copy_run(cells.leans + first, cells.rows, columns, count, leans);
  if (cells.mask_of == nullptr) return;
  mask_of = {columns, count, -1};
  for (int column = 0; column < columns; ++column) {
    Offsets<std::int32_t> copied;
    for (std::int64_t row = 0; row < count; ++row) {
      const std::int32_t start = cells.mask_of[column * cells.rows + first + row];
      if (start < 0) continue;
      const auto [entry, is_new] = copied.try_emplace(start, masks.size());
      const float* own = cells.masks + start;
      if (is_new) masks.insert(masks.end(), own, own + layout.states_of(column));
      mask_of(column, row) = entry->second;
    }
  }
}

ZoneRows::ZoneRows(const ZoneRows& all, const List<std::int64_t>& which)
    : columns(all.columns),
      rows(static_cast<std::int64_t>(which.size())),
      has_leans(all.has_leans),
      states(all.states.take(which)),
      leans(all.leans.take(which)),
      mask_of(all.mask_of.take(which)),
      masks(all.masks) {}

void ZoneRows::deduce(const Rings& rings) {
  const auto start_of = [&](int column, std::int64_t row) {
    return masks.empty() ? -1 : mask_of(column, row);
  };
  for (const Separation& separation : rings.geography().separations) {
    Offsets<std::tuple<int, std::int32_t, std::int32_t, std::int32_t>> limited;
    for (std::int64_t row = 0; row < rows; ++row) {
      const State from = states(rings.column(separation.from), row);
      const State to = states(rings.column(separation.to), row);
      State& own = states(separation.column, row);
      const std::int32_t start = rings.place(separation.from, from);
      const std::int32_t end = rings.place(separation.to, to);
      if (from != kUnknown && to != kUnknown) {
        own = rings.geography().state_of(separation, start, end);
        continue;
      }
      const View view{&separation, to == kUnknown ? separation.to : separation.from,
                      to == kUnknown ? start : end};
      if (own != kUnknown || view.anchor == kNowhere) continue;
      const auto [entry, is_new] =
          limited.try_emplace({view.end, view.anchor, start_of(rings.column(view.end), row),
                               start_of(separation.column, row)});
      if (is_new) entry->second = limit(rings, view, row);
      if (entry->second >= 0) mask_of(separation.column, row) = entry->second;
    }
  }
}

std::int32_t ZoneRows::limit(const Rings& rings, View view, std::int64_t row) {
  const int column = view.separation->column;
  const int size = view.separation->states();
  const std::uint64_t bands = rings.reach(view, mask(rings.column(view.end), row));
  if (masks.empty() && bands + 1 != std::uint64_t{1} << size) mask_of = {columns, rows, -1};
  const std::int32_t earlier = masks.empty() ? -1 : mask_of(column, row);
  if (bands == 0 || bands + 1 == std::uint64_t{1} << size) return earlier;
  const auto start = static_cast<std::int32_t>(masks.size());
  for (int band = 0; band < size; ++band) {
    const float before = earlier < 0 ? 0 : masks[earlier + band];
    masks.push_back((bands >> band & 1U) != 0 ? before : kExcluded);
  }
  return start;
}

}  // namespace mdcrbm

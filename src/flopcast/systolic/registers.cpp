#include "flopcast/systolic/registers.hpp"

#include <deque>
#include <utility>

#include "flopcast/core/error.hpp"
#include "flopcast/core/vectorised.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

template <class Number>
struct Matrix {
  Number* data;
  Count rows, columns, row_step, column_step;

  Matrix transposed() const { return {data, columns, rows, column_step, row_step}; }
  bool has(Count row, Count column) const { return row < rows && column < columns; }
  Number& at(Count row, Count column) const { return data[row * row_step + column * column_step]; }
  Number padded(Count row, Count column) const { return has(row, column) ? at(row, column) : 0; }
};

// One register of every cell. Row and column -1 are the wires at the top and left edges.
template <class Number>
class Plane {
 public:
  explicit Plane(const SystolicArray& array)
      : width_(array.columns + 1), values_(static_cast<std::size_t>((array.rows + 1) * width_)) {}
  Number* operator[](Count row) { return values_.data() + (row + 1) * width_ + 1; }

 private:
  Count width_;
  std::vector<Number> values_;
};

// A fold in flight. Cell (r, c) obeys the controller's signals r + c cycles after they are given.
struct Wave {
  Count first_row, first_column;
  Count results_owed;
  Count age = 0;
};

struct Span {
  Count begin, end;
};

template <class Number>
class Machine {
 public:
  Machine(const SystolicArray& array, Matrix<const Number> a, Matrix<const Number> b,
          Matrix<Number> c, std::vector<Frame>* frames)
      : array_(array),
        a_(a),
        b_(b),
        c_(c),
        frames_(frames),
        holds_sums_(array.dataflow == Dataflow::output_stationary),
        streamed_(holds_sums_ ? a.columns : a.rows),
        held_(array),
        waiting_(array),
        across_(array),
        downward_(array),
        next_across_(array),
        next_downward_(array) {}

  // Clocks the array until it can take another fold, and starts this one.
  void start(Count row_fold, Count column_fold) {
    wait_until_ready();
    waves_.push_back({row_fold * array_.rows, column_fold * array_.columns,
                      (holds_sums_ ? array_.rows : streamed_) * array_.columns});
  }

  Count wait_until_ready() {
    while (!ready()) clock();
    return cycles_;
  }

  Count wait_until_empty() {
    while (!waves_.empty()) clock();
    return cycles_;
  }

 private:
  // With second registers, a fold needs only the stream's port and the tile's to be free.
  bool ready() const {
    if (waves_.empty()) return true;
    const Count age = waves_.back().age;
    return array_.double_buffered && age >= streamed_ && age >= array_.rows;
  }

  // An older wave reads a register in the same cycle as a younger one overwrites it, so goes first.
  void clock() {
    if (frames_ != nullptr) activity_.assign(array_.rows * array_.columns, '.');
    for (Wave& wave : waves_) {
      if (holds_sums_) {
        accumulate(wave);
        drain(wave);
      } else {
        load(wave);
        stream(wave);
      }
      ++wave.age;
    }
    std::swap(across_, next_across_);
    std::swap(downward_, next_downward_);
    if (waves_.front().results_owed == 0) waves_.pop_front();
    if (frames_ != nullptr) record();
    ++cycles_;
  }

  // The columns that a signal is passing, `since` cycles after it entered at the left edge.
  Span columns_reached(Count since, Count length) const {
    return {std::max<Count>(since - length + 1, 0), std::min(since + 1, array_.columns)};
  }

  Span rows_reached(Count since) const {
    return {std::max<Count>(since - streamed_ - array_.columns + 2, 0),
            std::min(since + 1, array_.rows)};
  }

  void shift_down(Count row, Span columns) {
    if (columns.begin >= columns.end) return;
    std::copy(waiting_[row - 1] + columns.begin, waiting_[row - 1] + columns.end,
              waiting_[row] + columns.begin);
    mark(row, columns, 'v');
  }

  // The tile enters at the top, bottom row first.
  void load(const Wave& wave) {
    const Span entering = columns_reached(wave.age, array_.rows);
    if (entering.begin >= entering.end) return;
    for (Count c = entering.begin; c < entering.end; ++c) {
      const Count row = array_.rows - 1 - (wave.age - c);
      waiting_[-1][c] = b_.padded(wave.first_row + row, wave.first_column + c);
    }
    for (Count r = std::min(wave.age, array_.rows - 1); r >= 0; --r) {
      shift_down(r, columns_reached(wave.age - r, array_.rows - r));
    }
  }

  FLOPCAST_VECTORISED void stream(Wave& wave) {
    const Count since = wave.age - array_.rows;
    const Span rows = rows_reached(since);
    for (Count r = rows.begin; r < rows.end; ++r) {
      const Count front = since - r;  // The first operand's column: it switches the cell's tile.
      const Span reached = columns_reached(front, streamed_);
      const Count begin = reached.begin, end = reached.end;
      if (front < array_.columns) held_[r][front] = waiting_[r][front];
      if (begin == 0) across_[r][-1] = a_.padded(front, wave.first_row + r);
      const Number *left = across_[r] - 1, *above = downward_[r - 1], *weight = held_[r];
      Number *right = next_across_[r], *below = next_downward_[r];
#pragma omp simd
      for (Count c = begin; c < end; ++c) {
        below[c] = above[c] + left[c] * weight[c];
        right[c] = left[c];
      }
      mark(r, {begin, end}, 'x');
      if (r < array_.rows - 1) continue;
      for (Count c = begin; c < end; ++c) deliver(wave, front - c, c, below[c]);
    }
  }

  FLOPCAST_VECTORISED void accumulate(const Wave& wave) {
    const Span top = columns_reached(wave.age, streamed_);
    for (Count c = top.begin; c < top.end; ++c) {
      downward_[-1][c] = b_.padded(wave.age - c, wave.first_column + c);
    }
    const Span rows = rows_reached(wave.age);
    for (Count r = rows.begin; r < rows.end; ++r) {
      const Count front = wave.age - r;
      const Span reached = columns_reached(front, streamed_);
      const Count begin = reached.begin, end = reached.end;
      if (begin == 0) across_[r][-1] = a_.padded(wave.first_row + r, front);
      const Number *left = across_[r] - 1, *above = downward_[r - 1];
      Number *right = next_across_[r], *below = next_downward_[r], *total = held_[r];
#pragma omp simd
      for (Count c = begin; c < end; ++c) {
        total[c] += left[c] * above[c];
        right[c] = left[c];
        below[c] = above[c];
      }
      mark(r, {begin, end}, 'x');
      // The cell that took the last operand hands its sum over.
      if (front >= streamed_ - 1) waiting_[r][begin] = std::exchange(total[begin], 0);
    }
  }

  // Once a column's bottom cell has finished, the column's sums leave through it.
  void drain(Wave& wave) {
    const Count since = wave.age - (streamed_ + array_.rows - 1);
    const Span leaving = columns_reached(since, array_.rows);
    if (leaving.begin >= leaving.end) return;
    for (Count c = leaving.begin; c < leaving.end; ++c) {
      const Count row = array_.rows - 1 - (since - c);
      deliver(wave, wave.first_row + row, c, waiting_[array_.rows - 1][c]);
    }
    for (Count r = array_.rows - 1; r >= 0; --r) shift_down(r, columns_reached(since, r + 1));
  }

  void deliver(Wave& wave, Count row, Count array_column, Number value) {
    const Count column = wave.first_column + array_column;
    if (c_.has(row, column)) c_.at(row, column) += value;
    --wave.results_owed;
  }

  void mark(Count row, Span columns, char sign) {
    if (frames_ == nullptr) return;
    for (Count c = columns.begin; c < columns.end; ++c) {
      char& cell = activity_[row * array_.columns + c];
      cell = cell == '.' ? sign : '#';
    }
  }

  void record() {
    Frame& frame = frames_->emplace_back(Frame{.activity = activity_});
    for (Count r = 0; r < array_.rows; ++r) {
      for (Count c = 0; c < array_.columns; ++c) {
        const char sign = activity_[r * array_.columns + c];
        const bool busy = sign == 'x' || sign == '#';
        frame.held.push_back(held_[r][c]);
        frame.waiting.push_back(waiting_[r][c]);
        frame.across.push_back(busy ? across_[r][c] : 0);
        frame.downward.push_back(busy ? downward_[r][c] : 0);
      }
    }
  }

  SystolicArray array_;
  Matrix<const Number> a_, b_;
  Matrix<Number> c_;
  std::vector<Frame>* frames_;
  bool holds_sums_;
  Count streamed_;
  Plane<Number> held_, waiting_, across_, downward_, next_across_, next_downward_;
  std::deque<Wave> waves_;
  std::string activity_;
  Count cycles_ = 0;
};

}  // namespace

template <class Number>
ArrayRun<Number> run_registers(const SystolicArray& array, const GemmShape& shape,
                               std::span<const Number> a, std::span<const Number> b,
                               bool record_frames) {
  ensure(std::ssize(a) == product(shape.m, shape.k) && std::ssize(b) == product(shape.k, shape.n),
         "the operands have the shape's sizes");
  if (product(array.rows, array.columns) > simulated_cells_limit) {
    refuse("a {}x{} array is beyond the limit of {} cells for simulating values", array.rows,
           array.columns, simulated_cells_limit);
  }
  ArrayRun<Number> run{std::vector<Number>(product(shape.m, shape.n))};
  Matrix<const Number> left{a.data(), shape.m, shape.k, shape.k, 1};
  Matrix<const Number> right{b.data(), shape.k, shape.n, shape.n, 1};
  Matrix<Number> result{run.product.data(), shape.m, shape.n, shape.n, 1};
  if (array.dataflow == Dataflow::input_stationary) {  // Holding A is holding B of C' = B' A'.
    left = std::exchange(right, left.transposed()).transposed();
    result = result.transposed();
  }
  const Folding folding = fold(array, shape);
  // A stretch of columns of folds takes over when the one before it would have let it.
  const Count each = record_frames ? folding.column_folds : ceil_div(folding.column_folds, 64);
  std::vector<Count> cycles(ceil_div(folding.column_folds, each));
  parallel_for(cycles.size(), [&](std::size_t stretch) {
    Machine<Number> machine(array, left, right, result, record_frames ? &run.frames : nullptr);
    const Count first = static_cast<Count>(stretch) * each;
    for (Count j = first; j < std::min(first + each, folding.column_folds); ++j) {
      for (Count i = 0; i < folding.row_folds; ++i) {
        report_progress("simulating registers", ratio(j * folding.row_folds + i, folding.folds()));
        machine.start(i, j);
      }
    }
    if (stretch + 1 < cycles.size()) cycles[stretch] = machine.wait_until_ready();
    const Count emptied = machine.wait_until_empty();
    if (stretch + 1 == cycles.size()) cycles[stretch] = emptied;
  });
  for (const Count part : cycles) run.cycles += part;
  return run;
}

template ArrayRun<float> run_registers(const SystolicArray&, const GemmShape&,
                                       std::span<const float>, std::span<const float>, bool);
template ArrayRun<std::int32_t> run_registers(const SystolicArray&, const GemmShape&,
                                              std::span<const std::int32_t>,
                                              std::span<const std::int32_t>, bool);

}  // namespace flopcast

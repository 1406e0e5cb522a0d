// Quantities as people read them: three significant figures and a fitting unit.
#pragma once

#include <string>

#include "flopcast/core/count.hpp"
#include "flopcast/core/units.hpp"

namespace flopcast {

std::string show(Seconds time);         // 412 µs, 1.20 s, 27.3 days
std::string show(Bytes size);           // 131 GiB
std::string show(Bandwidth bandwidth);  // 3.35 TB/s
std::string show(Flops work);           // 1.30 PFLOP
std::string show(FlopRate rate);        // 989 TFLOP/s
std::string show(Joules energy);        // 1.20 J, 350 MWh
std::string show(Watts power);          // 700 W
std::string show(Dollars money);        // $0.42, $1,250, $1.23M

std::string show_figure(double number);  // 0.0123, 27.3, 1,250
std::string show_count(Count count);     // 70,553,706,496
std::string show_short(double count);    // 70.6B
std::string show_percent(double share);  // 42%, 3.1%

template <class T>
std::string show_range(const Ranged<T>& figure) {
  return show(figure.low) + " to " + show(figure.high);
}

}  // namespace flopcast

/* sin and cos beyond 2^20. MinGW's own know only 66 bits of pi. */
#include "system.h"

#ifdef _WIN32

#include <string.h>

__extension__ typedef unsigned __int128 two_words;

/* 64 bits of 2 / pi. Bit 64 is the first one after the point. */
static uint64_t bits_from(unsigned first) {
  static const uint64_t words[] = {0,
                                   0xa2f9836e4e441529,
                                   0xfc2757d1f534ddc0,
                                   0xdb6295993c439041,
                                   0xfe5163abdebbc561,
                                   0xb7246e3a424dd2e0,
                                   0x06492eea09d1921c,
                                   0xfe1deb1cb129a73e,
                                   0xe88235f52ebb4484,
                                   0xe99c7026b45f7e41,
                                   0x3991d639835339f4,
                                   0x9c845f8bbdf9283b,
                                   0x1ff897ffde05980f,
                                   0xef2f118b5a0a6d1f,
                                   0x6d367ecf27cb09b7,
                                   0x4f463f669e5fea2d,
                                   0x7527bac7ebe5f17b,
                                   0x3d0739f78a5292ea,
                                   0x6bfb5fb11f8d5d08,
                                   0x56033046fc7b6bab};
  const two_words pair = (two_words)words[first / 64] << 64U | words[first / 64 + 1];
  return (uint64_t)(pair << first % 64 >> 64U);
}

/* What |x| has beyond whole turns, in 2^-128 of a turn. Earlier bits of 2 / pi would add only whole ones. */
static two_words part_of_turn(double x) {
  uint64_t bits = 0;
  memcpy(&bits, &x, sizeof x);
  const two_words mantissa = bits << 12U >> 12U | UINT64_C(1) << 52U;
  const unsigned first = (unsigned)(bits << 1U >> 53U) - 1075 + 62;
  return (mantissa * bits_from(first) << 64U) + mantissa * bits_from(first + 64) +
         (mantissa * bits_from(first + 128) >> 64U);
}

/* 1 - square / (n (n + 1)) * (1 - square / ((n + 2) (n + 3)) * ...), the tail of Taylor's series. */
static double series_from(int n, double square) {
  double sum = 1;
  for (int k = n + 14; k >= n; k -= 2) sum = 1 - square / (k * (k + 1)) * sum;
  return sum;
}

/* sin(|x| + quarters * pi / 2) */
static double turned_sine(double x, unsigned quarters) {
  if (x - x != 0) return x - x;
  const two_words turn = part_of_turn(x);
  const bool is_short = turn >> 125U & 1U; /* Of the nearest quarter. */
  quarters += (unsigned)(turn >> 126U) + is_short;
  two_words rest = is_short ? -(turn << 2U) : turn << 2U;
  double unit = is_short ? -0x1p-63 : 0x1p-63;
  for (; rest >> 127U == 0; rest <<= 1U) unit /= 2;
  const uint64_t quarter_pi = 0xc90fdaa22168c235;
  const uint64_t angle = (uint64_t)((rest >> 64U) * quarter_pi >> 64U);
  const double high = (double)(angle >> 11U) * 0x1p11 * unit, low = (double)(angle & 0x7ffU) * unit;
  const double square = high * high;
  const double sine = quarters & 1U
                          ? 1 - (square / 2 * series_from(3, square) + low * high)
                          : high + (low * (1 - square / 2) - high * square / 6 * series_from(4, square));
  return quarters & 2U ? -sine : sine;
}

double pf_v2_sin(double x) { return turned_sine(x, x < 0 ? 2 : 0); }
double pf_v2_cos(double x) { return turned_sine(x, 1); }

#endif

// This is sieve_compare for registers of LANES floats. sieve.c includes it once for
// each width. A tile of ROWS by three registers of sums stays in registers throughout.

TARGET static bool NAME(const float *a, const float *b, size_t values, float least, uint64_t *passed) {
  typedef float floats __attribute__((vector_size(4 * LANES), aligned(4)));
  typedef int64_t words __attribute__((vector_size(4 * LANES)));

  bool any = false;
  for (int column = 0; column < PANEL_WIDTH; column += 3 * LANES) {
    for (int row = 0; row < PANEL_WIDTH; row += ROWS) {
      floats sums[ROWS][3];
      for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < 3; c++) sums[r][c] = (floats){0};

      for (size_t k = 0; k < values * PANEL_WIDTH; k += PANEL_WIDTH) {
        const floats *columns = (const floats *)&b[k + column];
        for (int r = 0; r < ROWS; r++)
          for (int c = 0; c < 3; c++) sums[r][c] += a[k + row + r] * columns[c];
      }

      // Few tiles have a pair that passes, so all their sums are tested at once first.
      words reached = {0};
      for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < 3; c++) reached |= (words)(sums[r][c] >= least);
      int64_t some = 0;
      for (int i = 0; i < LANES / 2; i++) some |= reached[i];
      if (!some) continue;

      any = true;
      floats tile[ROWS][3]; // a copy, since indexing the sums by lane would move them to memory
      for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < 3; c++) tile[r][c] = sums[r][c];
      for (int r = 0; r < ROWS; r++)
        for (int j = 0; j < 3 * LANES; j++) passed[row + r] |= (uint64_t)(tile[r][j / LANES][j % LANES] >= least) << (column + j);
    }
  }
  return any;
}

#undef NAME
#undef LANES
#undef ROWS
#undef TARGET

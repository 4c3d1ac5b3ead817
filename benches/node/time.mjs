// The timing loop that every Node baseline shares. It matches the Rust side: one warm-up, then the median of nine.

const RUNS = 9;

/**
 * The median time of `work`, in milliseconds.
 * @param {() => unknown} work
 * @returns {Promise<number>}
 */
export async function medianMs(work) {
  await work();
  const samples = [];
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now();
    await work();
    samples.push(performance.now() - start);
  }
  return samples.sort((a, b) => a - b)[RUNS >> 1];
}

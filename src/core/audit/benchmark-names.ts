// The benchmarks' names, apart from their controls so that `--help` need not load those.
export const BENCHMARK_NAMES = ['cis', 'cis-eks', 'cis-gke', 'cis-aks'] as const;
export type BenchmarkName = (typeof BENCHMARK_NAMES)[number];

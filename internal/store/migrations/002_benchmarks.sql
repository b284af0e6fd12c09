-- Benchmarks are kept for good. The report is stored without its runs, so that listing is quick.
CREATE TABLE benchmarks (
    id     INTEGER PRIMARY KEY,
    time   INTEGER NOT NULL, -- Unix seconds
    report TEXT NOT NULL
) STRICT;

-- Each run is added as it ends.
CREATE TABLE benchmark_runs (
    id        INTEGER PRIMARY KEY,
    benchmark INTEGER NOT NULL REFERENCES benchmarks ON DELETE CASCADE,
    run       TEXT NOT NULL
) STRICT;
CREATE INDEX benchmark_runs_by_benchmark ON benchmark_runs (benchmark);

-- What a later benchmark needs of a result to be checked against it. Results compare within a series.
CREATE TABLE benchmark_baselines (
    series    TEXT NOT NULL,
    benchmark INTEGER NOT NULL REFERENCES benchmarks ON DELETE CASCADE,
    baseline  TEXT NOT NULL,
    PRIMARY KEY (series, benchmark)
) STRICT;

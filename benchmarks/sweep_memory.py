"""A sweep's peak memory as its answers grow tenfold, against a stand-in server.

The samples stay the same and the repeats grow, since a sweep holds the samples that it is given.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sweep_rig import measure_sweep, stand_in, write_samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--categoriser", default="embedding")
    given = parser.parse_args()
    options = ("--concurrency", 64, "--categoriser", given.categoriser)
    peaks = []
    with TemporaryDirectory() as folder:
        samples = write_samples(Path(folder, "samples.jsonl"), given.samples)
        for repeats in (5, 50):
            answers = given.samples * repeats
            with stand_in(0, answers) as url:
                peaks.append(measure_sweep(samples, url, "-n", repeats, *options).peak_mb)
            print(f"{answers:>9,} answers: {peaks[-1]:.0f} MB at the peak", flush=True)
    print(f"Ten times the answers take {peaks[1] / peaks[0]:.2f} times the memory.")


if __name__ == "__main__":
    main()

"""The instruction set of a run: the processor's best, or AVX2 on one that also has AVX-512."""

import os
import platform
from pathlib import Path

AVX2_ENVIRONMENT = {
    # At build time, for `fearless_simd` and `matrixmultiply`.
    "RUSTFLAGS": "--cfg disable_dispatch_avx512",
    "MMTEST_FEATURE": "avx,avx2,fma",
    "CARGO_TARGET_DIR": "target/peers/avx2",
    # At run time.
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "FAISS_OPT_LEVEL": "AVX2",
    "FAISS_SIMD_LEVEL": "AVX2",
}
"""Disables AVX-512 in child processes."""


def detect() -> str:
    """Returns the name of the best instruction set that child processes use."""
    flags = Path("/proc/cpuinfo").read_text().split()
    # `fearless_simd` requires the AVX-512 extensions of Ice Lake.
    if "avx512_vbmi2" in flags and not AVX2_ENVIRONMENT.items() <= os.environ.items():
        return "AVX-512"
    return "AVX2" if "avx2" in flags else platform.machine()


def disable_avx512() -> None:
    if "avx512f" in Path("/proc/cpuinfo").read_text().split():
        os.environ.update(AVX2_ENVIRONMENT)

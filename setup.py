"""The Cython extensions: one for each .pyx file. Everything else is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGES = ["core", "data", "learners", "envs", "agents"]
SANITIZE = bool(os.environ.get("GYMLOOM_SANITIZE"))
PORTABLE = bool(os.environ.get("GYMLOOM_PORTABLE"))

# Without fused multiply-adds, the AVX2 and the portable code give the same bits.
FLAGS = ["/O2"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
SANITIZER = ["-fsanitize=address", "-fno-omit-frame-pointer", "-g1", "-O1"] if SANITIZE else []


def files(pattern: str) -> list[Path]:
    return sorted(path for package in PACKAGES for path in Path(package).rglob(pattern))


extensions = [
    Extension(
        ".".join(["gymloom", *source.with_suffix("").parts]),
        [source.as_posix()],
        include_dirs=[numpy.get_include()],
        define_macros=[("GYMLOOM_PORTABLE", "1")] if PORTABLE else [],
        extra_compile_args=FLAGS + SANITIZER,
        extra_link_args=SANITIZER,
    )
    for source in files("*.pyx")
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython-checked" if SANITIZE else "build/cython",
        include_path=sorted({str(header.parent) for header in files("*.pxd")}),
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "show_performance_hints": not SANITIZE,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)

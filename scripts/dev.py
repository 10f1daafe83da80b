#!/usr/bin/env python3
"""Set up `.venv` if need be, and then run one of the project's jobs. Needs only the standard library.

python3 scripts/dev.py benchmark [ARGS]   the main job: `gymloom compare`
python3 scripts/dev.py test [ARGS]        lint, types, the manual and the tests; ARGS go to pytest
python3 scripts/dev.py speed [NAME...]    the speed benchmarks, beside their peers
python3 scripts/dev.py docs               the manual as a site, in build/site
python3 scripts/dev.py sanitize [ARGS]    the tests, on a build with bounds checks and AddressSanitizer
python3 scripts/dev.py portable           check that the build without AVX2 gives the same bits
"""

from __future__ import annotations  # so that an old Python gets as far as the version check

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PACKAGES = ["core", "data", "learners", "envs", "agents"]
KERNEL_SOURCES = ["*.pyx", "*.pxd", "*.pxi"]
BUILD_TOOLS = ["setuptools", "Cython", "numpy", "scipy"]
CPU_TORCH = "torch==2.16.0+cpu"  # on Linux, a plain `torch` brings gigabytes of CUDA
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
COMPILER = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
PYTEST = [PYTHON, "-m", "pytest", "-q", "--numprocesses", "auto", "--dist", "worksteal"]


def run(*command: object, folder: Path = ROOT, **variables: str) -> None:
    if status := subprocess.call([str(part) for part in command], cwd=folder, env=os.environ | variables):
        sys.exit(status)


def output(*command: object, **variables: str) -> str:
    return subprocess.check_output([str(part) for part in command], env=os.environ | variables, text=True)


def pip_install(*arguments: str) -> list[str]:
    return [str(PYTHON), "-m", "pip", "install", "--quiet", "-c", str(ROOT / "constraints.txt"), *arguments]


def sources(*patterns: str) -> list[Path]:
    return sorted(
        path for package in PACKAGES for pattern in patterns for path in (ROOT / package).rglob(pattern)
    )


def stamp(name: str, files: list[Path]) -> tuple[Path, str]:
    """Where a finished step leaves its mark, and what the mark reads while its inputs stay the same."""
    digest = hashlib.sha256(repr([str(ROOT), *(path.read_bytes() for path in files)]).encode())
    return VENV / f"{name}.stamp", digest.hexdigest()


def is_done(mark: Path, digest: str) -> bool:
    return mark.exists() and mark.read_text() == digest


def check_machine() -> None:
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit(f"gymloom needs Python 3.15 or newer, and this is {sys.version.split()[0]}")
    if os.name == "nt":
        return
    if shutil.which(COMPILER) is None:
        sys.exit(
            f"gymloom needs a C compiler, and {COMPILER} isn't installed (on Debian: apt install build-essential)"
        )
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        sys.exit("gymloom needs Python's C headers (on Debian: apt install python3-dev)")


def set_up(extras: str) -> None:
    check_machine()
    if not PYTHON.exists():
        run(sys.executable, "-m", "venv", VENV)
    installed = stamp(f"installed-{extras}", [ROOT / "pyproject.toml", ROOT / "constraints.txt"])
    built = stamp("built", [ROOT / "setup.py", *sources(*KERNEL_SOURCES)])
    if not is_done(*installed):
        print("Installing into .venv and compiling; the first time takes a few minutes.", flush=True)
        if sys.platform == "linux":
            cpu_build = pip_install(CPU_TORCH, "--extra-index-url", CPU_INDEX, "--retries", "0")
            if subprocess.call(cpu_build, stderr=subprocess.DEVNULL):
                print("PyTorch's CPU build is out of reach; taking the CUDA build (3 GB).", flush=True)
        run(*pip_install(*BUILD_TOOLS))
        run(*pip_install("--no-build-isolation", "--editable", f".[{extras}]"))
    elif not is_done(*built) or not sources("*.so", "*.pyd"):
        print("Compiling the kernels.", flush=True)
        run(PYTHON, "setup.py", "--quiet", "build_ext", "--inplace", "--force")
    for mark, digest in (installed, built):
        mark.write_text(digest)


def check_types() -> None:
    """mypy can't follow the editable install's mapping of folders, so it gets a copy laid out as installed."""
    tree = ROOT / "build" / "types"
    shutil.rmtree(tree / "gymloom", ignore_errors=True)
    for folder, place in [("suite", "gymloom"), *((package, f"gymloom/{package}") for package in PACKAGES)]:
        shutil.copytree(
            ROOT / folder, tree / place, ignore=shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")
        )
    options = "--config-file", ROOT / "pyproject.toml", "--num-workers", "auto"
    run(PYTHON, "-m", "mypy", *options, "-p", "gymloom", folder=tree)


def build_apart(name: str, **switches: str) -> str:
    """Build the whole package in a folder for PYTHONPATH, and leave the editable install as it is."""
    folder = ROOT / "build" / name
    shutil.rmtree(folder, ignore_errors=True)
    print(f"Compiling the kernels into {folder}.", flush=True)
    run(
        PYTHON,
        "setup.py",
        "--quiet",
        "build",
        "--build-base",
        folder,
        "--build-lib",
        folder / "lib",
        **switches,
    )
    return str(folder / "lib")


def benchmark(*arguments: str) -> None:
    run(PYTHON, "-m", "gymloom", "compare", *arguments, folder=Path.cwd())


def test(*arguments: str) -> None:
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"  # cython-lint looks there
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", "--quiet", ".")
    run(PYTHON.with_name("cython-lint"), *sources(*KERNEL_SOURCES))
    check_types()
    docs()
    run(*PYTEST, *arguments)


def speed(*names: str) -> None:
    run(PYTHON, "scripts/speed", *names)


def docs(*arguments: str) -> None:
    run(PYTHON, "-m", "sphinx", "--quiet", "--fail-on-warning", "docs", "build/site", *arguments)
    print(f"The manual is at {ROOT / 'build' / 'site' / 'index.html'}", flush=True)


def sanitize(*arguments: str) -> None:
    """Python itself isn't built with the sanitizer, so its runtime is preloaded, with C++'s for exceptions."""
    libraries = [
        output(COMPILER, f"-print-file-name={name}").strip() for name in ("libasan.so", "libstdc++.so")
    ]
    if not all(Path(library).is_absolute() for library in libraries):
        sys.exit(
            "sanitize needs Linux and GCC, with libasan and libstdc++ (on Debian: apt install build-essential)"
        )
    run(
        *PYTEST,
        "--capture=sys",  # so that a report outlives the process that it stops
        *arguments,
        PYTHONPATH=build_apart("sanitized", GYMLOOM_SANITIZE="1"),
        LD_PRELOAD=" ".join(libraries),
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",  # Python frees little at its exit
    )


def portable() -> None:
    program = [PYTHON, ROOT / "scripts" / "result_digests.py"]
    usual = output(*program).splitlines()
    plain = output(*program, PYTHONPATH=build_apart("portable", GYMLOOM_PORTABLE="1")).splitlines()
    if differing := [line for line, other in zip(usual, plain, strict=True) if line != other]:
        sys.exit("\n".join(["The portable build differs in:", *differing]))
    print(f"All {len(usual)} results are the same, bit for bit.")


def main() -> None:
    jobs = {job.__name__: job for job in (benchmark, test, speed, docs, sanitize, portable)}
    name, *arguments = sys.argv[1:] or [""]
    if name not in jobs:
        sys.exit(__doc__)
    set_up("deep,cluster,tune,dev" + ",bench" * (name == "speed"))
    jobs[name](*arguments)


if __name__ == "__main__":
    main()

"""Compile a program once, into a cache keyed by source and toolchain that processes can share."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from cogeval.core.errors import SetupError
from cogeval.core.hashing import file_hash
from cogeval.core.paths import cache_dir
from cogeval.run.progress import say
from cogeval.stan.program import Program, run_stanc
from cogeval.stan.toolchain import EXE, Toolchain, find_toolchain

BRIDGE = Path(__file__).with_name("density.cpp")


@dataclass(frozen=True)
class Executables:
    """Two links of one compiled model."""

    sampler: Path  # CmdStan's own command line
    density: Path


def build(program: Program) -> Executables:
    toolchain = find_toolchain()
    root = cache_dir() / "stan" / toolchain.key
    version = file_hash(BRIDGE)[:8]
    folder = root / f"{program.hash[:24]}-{version}"
    built = Executables(folder / f"sampler{EXE}", folder / f"density{EXE}")

    def compile_model() -> None:
        say(f"Compiling {program.path.name}; the result is cached.")
        source, model = folder / "model.hpp", folder / "model.o"
        run_stanc(program.path, "--name=cogeval_model", "--filename-in-msg=the Stan program", f"--o={source}")
        with ThreadPoolExecutor(2) as pool:
            bridge = pool.submit(_bridge_object, toolchain, root / f"bridge-{version}")
            header = _precompiled_header(toolchain, root / "header")
            _run(toolchain, *toolchain.compile, "-include", header, "-x", "c++", source, "-o", model)
            links = [
                pool.submit(_run, toolchain, *toolchain.link, model, main, *toolchain.libraries, "-o", target)
                for main, target in ((toolchain.main_object, built.sampler), (bridge.result(), built.density))
            ]
            for link in links:
                link.result()
        model.unlink()

    _once(folder, compile_model)
    return built


def _once(folder: Path, make: Callable[[], None]) -> None:
    """Fill `folder` unless that was done. Work cut short leaves no marker, and is done again."""
    marker = folder / "complete"
    if not marker.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not marker.exists():
                make()
                marker.touch()


def _precompiled_header(toolchain: Toolchain, folder: Path) -> Path:
    """Parsing Stan's headers is most of a model's compile time, so it is done once."""
    header = folder / "stan.hpp"

    def make() -> None:
        header.write_text("#include <stan/model/model_header.hpp>\n")
        _run(toolchain, *toolchain.compile, "-x", "c++-header", header, "-o", f"{header}.gch")

    _once(folder, make)
    return header


def _bridge_object(toolchain: Toolchain, folder: Path) -> Path:
    target = folder / "density.o"
    _once(folder, lambda: _run(toolchain, *toolchain.compile, BRIDGE, "-o", target))
    return target


def _run(toolchain: Toolchain, *command: str | Path) -> None:
    answer = toolchain.run(command, toolchain.home)
    if answer.returncode:
        raise SetupError(
            f"The C++ compiler failed; `cogeval doctor` checks the set-up.\n{answer.stderr[-2000:]}"
        )

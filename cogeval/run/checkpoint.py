"""Resuming a run: each finished item is saved in the output folder, under a digest of all it depends on."""

import json
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO

from cogeval.core.arguments import as_seed
from cogeval.core.errors import InputError, SetupError
from cogeval.core.files import write_atomically
from cogeval.run.encoding import decode, encode
from cogeval.run.progress import say

IDENTITY = ".cogeval-run.json"  # the digest and seed of the run that writes to this folder
CHECKPOINTS = ".cogeval-checkpoints"

_folder: ContextVar[Path | None] = ContextVar("checkpoints", default=None)


@contextmanager
def resumable(
    directory: str | os.PathLike[str],
    identity: Any = None,
    *,
    seed: int | None = None,
    overwrite: bool = False,
) -> Iterator[int]:
    """Save finished work as the block runs, so that after an interruption only the rest is done.

    Saved work is used only for the same data, settings, seed and code. It is removed when the block ends
    without an error, so write the results inside the block.

    Parameters
    ----------
    directory
        The folder for the results.
    identity
        Anything that describes the run, such as its arguments. A folder that holds the results of a run
        with another description or seed is refused at once.
    seed
        By default that of the interrupted run, or a fresh one.
    overwrite
        Accept a folder that holds another run's results.

    Yields
    ------
    int
        The seed to compute with.

    Examples
    --------
    >>> trials = ce.datasets.simulated_reasoners(10, seed=1)
    >>> with ce.resumable("out") as seed:
    ...     folder = ce.write_results(ce.benchmark(trials, ["mfa", "random"], seed=seed), "out")
    """
    from cogeval.run.fingerprint import Fingerprinter, software

    directory = Path(directory).expanduser().absolute()
    folder = directory / CHECKPOINTS
    digest = Fingerprinter().digest([identity, software()])
    with _locked(directory):
        seed = _record_identity(directory, digest, seed, overwrite)
        token = _folder.set(folder)
        try:
            yield seed
        finally:
            _folder.reset(token)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and leave no trace of a run that achieved nothing."""
    from filelock import FileLock, Timeout

    created = not directory.exists()
    lock = FileLock(directory / ".cogeval.lock", blocking=False)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing to {directory}. Wait, or choose another folder.") from error
    except OSError as error:
        raise SetupError(f"Could not write to the folder {directory}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink(missing_ok=True)
            if [path.name for path in directory.iterdir()] == [IDENTITY]:
                (directory / IDENTITY).unlink()
            if created:
                directory.rmdir()


def _record_identity(directory: Path, digest: str, seed: int | None, overwrite: bool) -> int:
    try:
        earlier = dict(json.loads((directory / IDENTITY).read_bytes()))
    except (OSError, ValueError, TypeError):
        earlier = {}
    same = earlier.get("identity") == digest
    if seed is None and ((directory / CHECKPOINTS).exists() or (same and not overwrite)):
        seed = earlier.get("seed")
    current = {"identity": digest, "seed": (seed := as_seed(seed))}
    if current != earlier:
        if (directory / "run.json").exists() and not overwrite:
            raise InputError(
                f"{directory} holds the results of another run. Choose another folder, or replace them with "
                "--overwrite (overwrite=True in Python)."
            )
        write_atomically(directory / IDENTITY, json.dumps(current))
    return seed


class Checkpoint:
    """The finished items of one function: a line each, with key and checksum. No keys, no saving."""

    def __init__(self, stem: Path = Path(), keys: Sequence[str] = (), label: str = "") -> None:
        self._stem, self._keys, self._label = stem, keys, label
        self._file: BinaryIO | None = None

    def load(self) -> dict[int, Any]:
        """The values that are already there, by position."""
        wanted, found = set(self._keys), {}
        for path in self._stem.parent.glob(f"{self._stem.name}-*") if wanted else ():
            with path.open("rb") as file:
                for line in file:
                    checksum, _, record = line.partition(b" ")
                    key, _, data = record.partition(b" ")
                    if checksum == b"%d" % zlib.crc32(record) and key.decode() in wanted:
                        found[key.decode()] = data
        values = {
            index: decode(json.loads(found[key])) for index, key in enumerate(self._keys) if key in found
        }
        if values:
            say(f"{self._label}: resuming, with {len(values)} of {len(self._keys)} done.")
        return values

    def save(self, index: int, value: Any) -> None:
        if not self._keys:
            return
        try:
            record = f"{self._keys[index]} {json.dumps(encode(value))}\n".encode()
            if self._file is None:
                self._stem.parent.mkdir(exist_ok=True)
                # A new file, as an earlier one may end in half a line.
                self._file = Path(f"{self._stem}-{secrets.token_hex(4)}").open("wb")  # noqa: SIM115
            self._file.write(b"%d %s" % (zlib.crc32(record), record))
            self._file.flush()
        except TypeError as error:
            say(f"{self._label}: this step cannot be resumed, as {error}.")
            self._keys = ()
        except OSError as error:
            raise SetupError(
                f"Could not save finished work in {self._stem.parent}: {error.strerror}. What was saved "
                "before is kept: mend this and run the same command again."
            ) from error

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # every line was flushed, or its failure reported
                self._file.close()


def open_checkpoint(function: Callable[[Any], Any], items: Sequence[Any], label: str) -> closing[Checkpoint]:
    """The checkpoint of this work within `resumable`, and elsewhere one that keeps nothing."""
    folder = _folder.get()
    if folder is None:
        return closing(Checkpoint())
    from cogeval.run.fingerprint import Fingerprinter, software

    fingerprinter = Fingerprinter()
    try:
        stem = fingerprinter.digest([function, software()])[:32]
        keys = [fingerprinter.digest(item) for item in items]
    except Exception as error:  # an object that refuses to be pickled may raise anything
        say(f"{label}: this step cannot be resumed, as a change to its model could not be told ({error}).")
        return closing(Checkpoint())
    return closing(Checkpoint(folder / stem, keys, label))

"""Writing several files out of sight, and putting them in place together."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from svbrdf.errors import UserError

PREFIX = ".svbrdf-partial-"


@contextmanager
def staging(folder: Path, *, whole: bool) -> Iterator[Path]:
    """An empty hidden folder from which files can be renamed into `folder`. Errors name `folder`."""
    real = folder.resolve()
    beside = not real.exists() or (whole and _can_be_renamed(real))
    work = (real.parent if beside else real) / f"{PREFIX}{uuid.uuid4().hex[:12]}"
    stage, alive = work / "new", FileLock(work / "lock", timeout=0)
    try:
        with exclusively():
            _sweep(work.parent)
            stage.mkdir(parents=True)
            with suppress(NotImplementedError, OSError):  # Some network file systems have no locks.
                alive.acquire()
        yield stage
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror or error}") from error
    except UserError as error:
        if str(stage) in str(error):
            error.args = (str(error).replace(str(stage), str(folder)),)
        raise
    finally:
        alive.release()
        shutil.rmtree(work, ignore_errors=True)


@contextmanager
def exclusively() -> Iterator[None]:
    """This user's commands take turns to put files in place. The system drops the lock with the process."""
    user = os.getuid() if hasattr(os, "getuid") else 0  # Windows gives each user a temporary folder.
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(Path(tempfile.gettempdir()) / f"svbrdf-{user}.lock", timeout=600))
        except Timeout:
            raise UserError("another svbrdf command has stopped while writing: let it go on, or end it") from None
        except OSError:
            pass  # No temporary folder can be written to. That is no reason to lose the result.
        yield


def place(stage: Path, folder: Path, names: Sequence[str], removed: Sequence[str]) -> None:
    """Put the staged `names` into `folder`, and take `removed` out of it. Call it `exclusively`.

    Where it can, it replaces the whole folder. Otherwise it removes files and then adds them, in such an order that
    the first of each list is the first to go and the last to come.
    """
    if _swap(stage, folder, {*names, *removed}):
        return
    for name in removed:
        (folder / name).unlink(missing_ok=True)
    for name in reversed(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(folder / name)
    for name in removed:
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # It is not empty.
                (folder / parent).rmdir()


def _swap(stage: Path, folder: Path, replaced: set[str]) -> bool:
    """Rename `stage` to `folder`, if that is absent or holds only `replaced`, and say whether it was done."""
    folder = folder.resolve()
    if not folder.exists():
        stage.rename(folder)
        return True
    old, new = folder.stat(), stage.stat()
    if stage.is_relative_to(folder) or (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        return False
    if not replaced.issuperset(names_in(folder)):
        return False
    try:
        shutil.copymode(folder, stage)
        aside = folder.rename(stage.with_name("old"))
    except OSError:  # Windows renames no folder in which a file is open.
        return False
    try:
        stage.rename(folder)
    except BaseException:
        if not folder.exists():
            aside.rename(folder)
        raise
    return True


def names_in(folder: Path) -> Iterator[str]:
    """Every file and link under `folder`, as a relative path with forward slashes."""
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and not entry.is_symlink():
            yield from (f"{entry.name}/{name}" for name in names_in(entry))
        else:
            yield entry.name


def _can_be_renamed(folder: Path) -> bool:
    return not (os.path.ismount(folder) or Path.cwd().is_relative_to(folder)) and os.access(folder.parent, os.W_OK)


def _sweep(folder: Path) -> None:
    """Remove what killed commands left: a living one holds its lock."""
    for work in folder.glob(f"{PREFIX}*"):
        with suppress(NotImplementedError, OSError):
            with FileLock(work / "lock", timeout=0):
                pass
            shutil.rmtree(work)

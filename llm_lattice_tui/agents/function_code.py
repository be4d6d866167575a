"""Where a user's function lies, what its code is, and importing it.

Only `load` runs any of the user's code. All else reads its files as text.
"""

import ast
import hashlib
import importlib
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property, partial
from importlib.util import cache_from_source, find_spec, module_from_spec, spec_from_file_location
from itertools import count
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from llm_lattice_tui.agents.function_data import FunctionData
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.disk import MIB, read_bytes
from llm_lattice_tui.base.text import printable, suggestion
from llm_lattice_tui.errors import FunctionFailed, InputError
from llm_lattice_tui.preset.agent import GIVEN, function_name, split_function

Function = Callable[[Any], object]

MAX_BYTES = 16 * MIB
_IMPORTING = threading.RLock()
# The version in which each of the users' files was last imported.
_imported: dict[Path, str] = {}


class Given(dict[str, Function]):
    """The functions that Python hands over, by the text that stands for each in a preset."""

    def named(self, value: Any) -> Any:
        """Return a preset's data, or a part of it, with each function replaced by its text."""
        if isinstance(value, Mapping):
            return {key: self.named(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [*map(self.named, value)]
        if not callable(value):
            return value
        inner = value.func if isinstance(value, partial) else value
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        texts = (f"{GIVEN}:{name}{f'-{number}' * (number > 1)}" for number in count(1))
        return next(text for text in texts if self.setdefault(text, value) is value)


class FunctionCode:
    """The function that `agent.function` names. `given` has those that Python handed over.

    `stamp` tells the commands of one process apart. Each runs the function's file anew.
    """

    def __init__(self, text: str, given: Mapping[str, Function], stamp: str = "") -> None:
        self.name = function_name(text)
        self._text, self._given, self._stamp = text, given, stamp
        self._where, self._attribute = split_function(text)
        self._function: Function | None = None

    @property
    def is_given(self) -> bool:
        """Whether Python handed the function over, so that no file tells what it does."""
        return self._where == GIVEN

    @cached_property
    def digest(self) -> str:
        """A hash of the function's code, its own modules, and any change of what it reads."""
        if self.is_given:
            return seeds.digest(_described(self.load()))[:16]
        changes = [self._data.changes] if self._data.changes else []
        return seeds.digest(self._attribute, self._modules, *changes)[:16]

    @cached_property
    def _data(self) -> FunctionData:
        return FunctionData(self._place[0], seeds.digest(self._modules))

    @property
    def reads_data(self) -> bool:
        """Whether an earlier command saw it read any file or folder."""
        return not self.is_given and bool(self._data.first_states)

    def watched(self) -> AbstractContextManager[None]:
        """Return a context in which the files that the function reads are noted."""
        return nullcontext() if self.is_given else self._data.watched()

    @cached_property
    def _modules(self) -> dict[str, str]:
        """The hash of each of its files, by the path from which Python imports that."""
        root = self._place[1]
        return {str(path.relative_to(root)): content for path, content in self._files.items()}

    def require_apart(self, other: "FunctionCode") -> None:
        """Refuse two functions that import different modules by one name, as Python holds one."""
        if self.is_given or other.is_given or self._place[1] == other._place[1]:
            return
        for name in self._imported_names() & other._imported_names():
            if self._modules[name] != other._modules[name]:
                one, another = (each._place[1] / name for each in (self, other))
                raise InputError(
                    printable(
                        f"two members import different modules by one name, {one} and {another}, "
                        "and Python can hold only one of them; rename one"
                    )
                )

    def _imported_names(self) -> set[str]:
        """Return the paths of its modules, but for a file that is run under a name of its own."""
        return self._modules.keys() - {Path(self._where).name}

    @cached_property
    def _place(self) -> tuple[Path, Path]:
        """The function's file, and the folder from which its imports count."""
        if self._where.endswith(".py"):
            file = Path(self._where)
            if not file.is_file():
                others = (each.name for each in file.parent.glob("*.py"))
                hint = suggestion(file.name, others)
                raise InputError(printable(f"agent.function: there is no file {file}{hint}"))
            return file, file.parent
        # Only the top of a dotted name can be looked up without importing anything.
        top = find_spec(self._where.partition(".")[0])
        places = (top.submodule_search_locations or [top.origin or ""]) if top else []
        for root in (Path(place).parent for place in places if place):
            if files := _module_files(root, self._where):
                return files[0], root
        raise InputError(
            printable(
                f"agent.function: there is no module {self._where} written in Python; install it, "
                f"or name its file, as in {self._where.replace('.', '/')}.py:{self._attribute}"
            )
        )

    @cached_property
    def _files(self) -> dict[Path, str]:
        """The hash of the function's file, and of each one beside it that it imports."""
        file, root = self._place
        # An installed package lies among all the others, which are not the user's.
        within = root if self._where.endswith(".py") else root / self._where.partition(".")[0]
        files, pending = {}, [file]
        if not self._where.endswith(".py"):
            pending += _with_packages(root, self._where)
        while pending:
            if (path := pending.pop()) not in files:
                text = read_bytes(path, MAX_BYTES)
                files[path] = hashlib.sha256(text).hexdigest()
                imported = _imports(text, path, root)
                pending += [each for each in imported if each.is_relative_to(within)]
        return files

    def load(self) -> Function:
        """Return the function, which is imported the first time."""
        if self.is_given:
            if self._text not in self._given:
                raise InputError(
                    f"the function {printable(self.name)} was handed over in Python, so no file "
                    "holds it; pass it as agent= again, or name a file with --function"
                )
            return self._given[self._text]
        with _IMPORTING:
            self._function = self._function or self._found_in(self._module())
        return self._function

    def _module(self) -> ModuleType:
        file, root = self._place
        if FunctionCode(self._text, {})._modules != self._modules:
            raise InputError(
                f"the code of {printable(self.name)} has changed since this command began; run "
                "the same command again"
            )
        # A module may read its data when it is imported. A package stays for as long as that data
        # does, since a notebook may be using it too.
        occasion = self._stamp if self._where.endswith(".py") else seeds.digest(self._data.changes)
        _forget_other_versions({path: text + occasion for path, text in self._files.items()})
        try:
            with self.watched():
                if not self._where.endswith(".py"):
                    return importlib.import_module(self._where)
                name = f"{file.stem}_{seeds.digest(str(file))[:8]}"
                return sys.modules.get(name) or _run_file(name, file, root)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            cause = traceback.format_exception_only(error)[-1].strip()
            message = f"importing {self._where} raised {cause}"
            raise FunctionFailed(printable(message), own_traceback(error)) from error

    def _found_in(self, module: ModuleType) -> Function:
        try:
            function: Function = attrgetter(self._attribute)(module)
        except AttributeError:
            known = [name for name, each in vars(module).items() if callable(each)]
            hint = suggestion(self._attribute, known)
            raise InputError(
                printable(f"agent.function: {self._where} has no {self._attribute}{hint}")
            ) from None
        if isinstance(function, type):
            cause = "is a class; make an instance in its file, and name that"
            raise InputError(printable(f"agent.function: {self.name} {cause}"))
        if not callable(function):
            raise InputError(printable(f"agent.function: {self.name} is no function"))
        return function


def _run_file(name: str, file: Path, root: Path) -> ModuleType:
    """Import a file as Python would run it, with its neighbours within reach."""
    if str(root) in sys.path:
        sys.path.remove(str(root))
    sys.path.insert(0, str(root))
    spec = spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    try:
        # Not through the loader, which would leave a cache beside the user's file.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _forget_other_versions(files: Mapping[Path, str]) -> None:
    """Drop the users' modules from Python's cache, unless it holds just these files as they are.

    A notebook, the app and the queue's worker outlive an edit.
    """
    if any(_imported.get(path) != content for path, content in files.items()):
        stale = {str(path) for path in _imported}
        for name, module in [*sys.modules.items()]:
            is_ours = name.partition(".")[0] == __name__.partition(".")[0]
            if getattr(module, "__dict__", {}).get("__file__") in stale and not is_ours:
                del sys.modules[name]
        _imported.clear()
        for path in files:
            # Python would take this for current after an edit within the same second.
            with suppress(OSError):
                compiled = Path(cache_from_source(str(path)))
                if compiled.stat().st_mtime_ns <= path.stat().st_mtime_ns:
                    compiled.unlink()
        importlib.invalidate_caches()
    _imported.update(files)


def _module_files(root: Path, name: str) -> list[Path]:
    path = root.joinpath(*name.split("."))
    return [each for each in (path / "__init__.py", Path(f"{path}.py")) if each.is_file()]


def _with_packages(root: Path, name: str) -> list[Path]:
    """Return the files that importing a dotted name runs: its own, and those of its packages."""
    parts = name.split(".")
    names = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
    return [file for each in names for file in _module_files(root, each)]


def _imports(text: bytes, file: Path, root: Path) -> Iterator[Path]:
    """Yield the files below `root` that a module's text imports, with their packages."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return  # importing it will say where
    for node in ast.walk(tree):
        start, names = root, []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
            names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
        for name in names:
            yield from _with_packages(start, name)


def _described(value: object, depth: int = 3) -> object:
    """Return what tells a function from another: its code, and the plain values that it uses."""
    if isinstance(value, str | bytes | int | float | None):
        return repr(value)
    parts: list[object] = []
    if isinstance(value, CodeType):
        parts, depth = [value.co_code, *value.co_names, *value.co_consts], depth + 1
    elif isinstance(value, tuple):
        parts, depth = [*value], depth + 1
    elif isinstance(value, partial):
        parts = [value.func, value.args, *sorted(value.keywords.items())]
    elif inspect.ismethod(value):
        parts = [value.__func__, value.__self__]
    elif inspect.isfunction(value):
        used = inspect.getclosurevars(value)
        named = {**used.globals, **used.nonlocals, **(value.__kwdefaults__ or {})}
        parts = [value.__code__, value.__defaults__, *sorted(named.items())]
    elif callable(value) and not isinstance(value, type):
        parts = [type(value).__call__, *getattr(value, "__dict__", {}).items()]
    return [_described(part, depth - 1) for part in parts if depth]


def own_traceback(error: BaseException) -> list[str]:
    """Return the lines of a traceback, without the frames that led to the user's code."""
    trace, ours = error.__traceback__, (str(Path(__file__).parent), importlib.__file__, "<frozen")
    while trace and trace.tb_frame.f_code.co_filename.startswith(ours):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace)).splitlines()

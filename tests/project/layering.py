"""The rules of the package's architecture. Each check takes parsed modules by name, and yields what breaks it."""

import ast
import importlib.util
from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePath

PACKAGE = "tf_cffi"
# From the top. Parts of one layer may use each other, in one direction. "*" stands for every part not named.
LAYERS = [
    "cli __main__ compat",
    "serving",
    "models train data distribute",
    "summary",
    "io",
    "image",
    "checkpoint",
    "autodiff",
    "linalg",
    "control",
    "api",
    "variables",
    "graphdef",
    "ops",
    "dispatch",
    "core",
    "errors namespaces",
]
CORE_LAYERS = ["session", "graph", "tensor item_source checkpoint_reader", "eager", "operands", "opdefs", "*", "native"]
APPLICATIONS = ("compat", "serving")  # they stand on the public names
LAUNCHER = "tf_cffi.compat.v1.__main__"  # runs the user's program
KERAS_PROGRAM = "tf_cffi.models.keras.export"  # runs in a process of its own, and no module may import it
IMPORTERS = {"import_module", "__import__", "exec_module", "run_module", "resolve_name", "lazy_loader"}
C_PACKAGES = {"_tf_cffi", "cffi", "ctypes"}
C_NAMES = {"ffi", "lib"}
NAMED_TUPLE_MEMBERS = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}


@dataclass(frozen=True)
class Import:
    node: ast.stmt
    dotted: str  # What is imported: a module, or a name in one.
    alias: str
    at_run_time: bool


class Module:
    def __init__(self, path, source):
        self.path = PurePath(path)
        self.folder = ".".join(self.path.parent.parts)
        self.name = self.folder if self.path.stem == "__init__" else f"{self.folder}.{self.path.stem}"
        self.is_stub = self.path.suffix == ".pyi"
        self.nodes = list(ast.walk(ast.parse(source)))
        self.imports = list(self._find_imports())

    def report(self, node, fault):
        return f"{self.path}:{node.lineno}: {fault}"

    def attributes(self):
        """Each (node, owner, name) of an `owner.name`, or of a `getattr(owner, "name")` and its kin."""
        for node in self.nodes:
            match node:
                case ast.Attribute(owner, name):
                    yield node, owner, name
                case ast.Call(ast.Name(call) | ast.Attribute(attr=call), [owner, ast.Constant(str(name)), *_]):
                    if call.strip("_") in ("getattr", "setattr", "hasattr", "delattr"):
                        yield node, owner, name

    def _find_imports(self):
        for_types = {
            inner
            for node in self.nodes
            if isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
            for statement in node.body
            for inner in ast.walk(statement)
        }
        for node in self.nodes:
            if isinstance(node, ast.Import):
                prefix = ""
            elif isinstance(node, ast.ImportFrom):
                prefix = importlib.util.resolve_name("." * node.level + (node.module or ""), self.folder) + "."
            else:
                continue
            for alias in node.names:
                yield Import(
                    node, prefix + alias.name, alias.asname or alias.name, not (self.is_stub or node in for_types)
                )


def parse(sources):
    """Modules by their dotted names, from source texts by their paths. A stub's key is its path."""
    modules = [Module(path, source) for path, source in sorted(sources.items())]
    return {str(module.path) if module.is_stub else module.name: module for module in modules}


def _enclosing(dotted):
    """`a.b.c`, `a.b` and `a`."""
    while dotted:
        yield dotted
        dotted = dotted.rpartition(".")[0]


def _own_imports(module, modules):
    """Each import from the package, with the module that it reaches."""
    for imported in module.imports:
        if imported.dotted.split(".")[0] == PACKAGE and imported.dotted != f"{PACKAGE}.__version__":
            yield imported, next(modules[name] for name in _enclosing(imported.dotted) if name in modules)


def _depth(part, layers):
    depths = {name: depth for depth, layer in enumerate(layers) for name in layer.split()}
    return depths.get(part, depths.get("*"))


def _crossings(modules):
    """Each import between two parts of the package or of its core: (module, import, from part, to part, layers)."""
    for module in modules.values():
        for imported, target in _own_imports(module, modules):
            here, there = ([*each.name.split(".")[1:], "", ""] for each in (module, target))
            level, layers = (1, CORE_LAYERS) if here[0] == there[0] == "core" else (0, LAYERS)
            if here[level] != there[level]:
                yield module, imported, here[level], there[level], layers


def _circles(edges):
    while True:
        try:
            TopologicalSorter({node: sorted(targets) for node, targets in edges.items()}).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            edges[circle[0]].remove(circle[1])
            yield " -> ".join(circle)
        else:
            return


def parts_without_a_layer(modules):
    for module in modules.values():
        match module.name.split(".")[1:]:
            case ["core", part] if module.name == module.folder and part not in " ".join(CORE_LAYERS).split():
                yield f"{module.path}: give {part} a place in CORE_LAYERS"
            case [part, *_] if _depth(part, LAYERS) is None:
                yield f"{module.path}: give {part} a place in LAYERS"


def upward_imports(modules):
    """Wherever they stand: in a function and under TYPE_CHECKING too. A package's own namespace is above its parts."""
    for module, imported, here, there, layers in _crossings(modules):
        if not there and here in APPLICATIONS:
            continue
        if here and (not there or (_depth(there, layers) or 0) < (_depth(here, layers) or 0)):
            yield module.report(imported.node, f"imports {imported.dotted} from a layer above")


def circles_within_a_layer(modules):
    edges = defaultdict(set)
    for _, _, here, there, layers in _crossings(modules):
        if layers is LAYERS and _depth(here, layers) == _depth(there, layers):
            edges[here].add(there)
    return _circles(edges)


def circles_among_modules(modules):
    """At run time, so imports in functions count, and so does each `__init__` that an import passes through."""
    edges = defaultdict(set)
    for module in modules.values():
        for imported, target in _own_imports(module, modules):
            if imported.at_run_time:
                passed = set(_enclosing(target.name)) - set(_enclosing(module.name))
                edges[module.name] |= {target.name, *passed} - {module.name}
    return _circles(edges)


def imports_by_string(modules):
    """A lazy namespace may: its stub says what it loads, and the other checks read that."""
    lazy = {module.name for module in modules.values() if module.is_stub and module.name == module.folder}
    for module in modules.values():
        if module.name not in (*lazy, f"{PACKAGE}.namespaces", LAUNCHER):
            uses = [(node, name) for node, _, name in module.attributes()]
            uses += [(node, node.id) for node in module.nodes if isinstance(node, ast.Name)]
            uses += [(each.node, name) for each in module.imports for name in each.dotted.split(".")]
            yield from (
                module.report(node, f"imports by string, with {name}") for node, name in uses if name in IMPORTERS
            )


def _is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NAMED_TUPLE_MEMBERS


def _defined_names(module):
    for node in module.nodes:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                yield name


def foreign_private_names(modules):
    """Without types, an object's attribute counts as foreign when nothing in the folder defines its name."""
    defined = defaultdict(set)
    for module in modules.values():
        defined[module.folder].update(_defined_names(module))
    for module in modules.values():
        if module.name == KERAS_PROGRAM:  # Keras has no public way from a tensor to its layer
            continue
        folders = {}
        for imported, target in _own_imports(module, modules):
            folders[imported.alias] = target.folder
            if target.folder != module.folder and any(map(_is_private, imported.dotted.split("."))):
                yield module.report(imported.node, f"imports the private {imported.dotted}")
        # Such as `os._exit`, which is public despite its name.
        libraries = {imported.alias for imported in module.imports} - set(folders)
        for node, owner, name in module.attributes():
            if not _is_private(name) or (owner := ast.unparse(owner)) in {"self", "cls", "super()", *libraries}:
                continue
            if name not in defined[module.folder] or folders.get(owner, module.folder) != module.folder:
                yield module.report(node, f"uses the private {owner}.{name}")


def c_outside_the_core(modules):
    for module in modules.values():
        if f"{PACKAGE}.core" not in _enclosing(module.name):
            for imported in module.imports:
                names = imported.dotted.split(".")
                if names[0] in C_PACKAGES or names[-1] in C_NAMES:
                    yield module.report(imported.node, f"imports {imported.dotted}")
            yield from (module.report(node, f"uses {name}") for node, _, name in module.attributes() if name in C_NAMES)


def imports_of_the_official_package(modules):
    for module in modules.values():
        for imported in module.imports:
            is_official = imported.dotted.split(".")[0] in ("tensorflow", "keras", "tf_keras")
            if (is_official and module.name != KERAS_PROGRAM) or imported.dotted.startswith(KERAS_PROGRAM):
                yield module.report(imported.node, f"imports {imported.dotted}")


def class_changes(modules):
    for module in modules.values():
        for node, _, name in module.attributes():
            writes = "setattr" in ast.unparse(node.func) if isinstance(node, ast.Call) else type(node.ctx) is ast.Store
            if name == "__class__" and writes:
                yield module.report(node, "assigns to __class__")


CHECKS = [
    parts_without_a_layer,
    upward_imports,
    circles_within_a_layer,
    circles_among_modules,
    imports_by_string,
    foreign_private_names,
    c_outside_the_core,
    imports_of_the_official_package,
    class_changes,
]

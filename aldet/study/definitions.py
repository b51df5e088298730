"""A module's source, split into its definitions and the names that each one uses."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from aldet.runtime.digests import does_nothing, syntax_digest

# Each entry of these tables is a definition of its own, such as UTILITIES[bald].
TABLES = ("UTILITIES", "AGGREGATIONS", "DETECTORS")
COMPUTED = "?"  # the key of entries whose names are known only when the module runs
ON_IMPORT = "(on import)"  # the name of statements that may affect everything in their module

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Definition:
    tree: ast.AST

    @cached_property
    def digest(self) -> str:
        return syntax_digest(self.tree)

    @cached_property
    def uses(self) -> set[str]:
        """Global names with their attributes, such as np.linalg.norm."""
        return set(_uses(self.tree, frozenset()))


@dataclass(frozen=True)
class Module:
    definitions: dict[str, list[Definition]]
    imports: dict[str, set[str]]  # each name's full names; under "*", the modules of `import *`


@cache
def parse_module(source: str, package: str) -> Module:
    tree, definitions = ast.parse(source), defaultdict(list)
    functions = {each.name for each in tree.body if isinstance(each, ast.FunctionDef)}
    for statement in tree.body:
        if not (does_nothing(statement) or isinstance(statement, ast.Import | ast.ImportFrom)):
            for name, part in _defined(statement, functions):
                definitions[name].append(Definition(part))
    return Module(dict(definitions), _imports(tree, package))


def _imports(tree: ast.AST, package: str) -> dict[str, set[str]]:
    """Those within functions too."""
    imports = defaultdict(set)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                imports[alias.asname or top].add(alias.name if alias.asname else top)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else None
            module = ".".join(filter(None, [above, node.module]))
            for alias in node.names:
                full = module if alias.name == "*" else f"{module}.{alias.name}"
                imports[alias.asname or alias.name].add(full)
    return dict(imports)


def _defined(statement: ast.stmt, functions: set[str]) -> list[tuple[str, ast.AST]]:
    """`functions` are the module's own: as decorators, they may register what they are given."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            decorators = {use for each in statement.decorator_list for use in Definition(each).uses}
            names = [name, ON_IMPORT] if decorators & functions else [name]
            return [(each, statement) for each in names]
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.TypeAlias(name=ast.Name(id=name), value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            | ast.AugAssign(target=ast.Name(id=name), value=value)
        ):
            return _entries(name, value) if name in TABLES else [(name, statement)]
        case ast.Assign(
            targets=[ast.Subscript(ast.Name(id=name), ast.Constant(str(key)))], value=value
        ) if name in TABLES:
            return [(f"{name}[{key}]", value)]
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(id=name), "update"), [value], [])) if (
            name in TABLES
        ):
            return _entries(name, value)
    used = {re.split(r"[.[]", use)[0] for use in Definition(statement).uses}
    names = [f"{table}[{COMPUTED}]" for table in TABLES if table in used]
    if not names:
        return [(ON_IMPORT, statement)]
    return [(name, statement) for name in [*names, *_stored(statement)]]


def _entries(table: str, value: ast.expr) -> list[tuple[str, ast.AST]]:
    if not isinstance(value, ast.Dict):
        return [(f"{table}[{COMPUTED}]", value)]
    return [
        (f"{table}[{key.value!s}]", entry)
        if isinstance(key, ast.Constant)
        else (f"{table}[{COMPUTED}]", ast.Dict([key], [entry]))
        for key, entry in zip(value.keys, value.values, strict=True)
    ]


def _uses(node: ast.AST, local: frozenset[str]) -> Iterator[str]:
    if path := _dotted(node):
        if path[0] not in local:
            yield ".".join(path)
        return
    inner = local
    within: Sequence[ast.AST] = []  # the children that see a function's own names
    if isinstance(node, _FUNCTIONS):
        within = node.body if isinstance(node.body, list) else [node.body]
        arguments = {each.arg for each in ast.iter_child_nodes(node.args) if type(each) is ast.arg}
        shared = {n for each in ast.walk(node) if isinstance(each, ast.Global) for n in each.names}
        inner = (local | arguments | {n for each in within for n in _stored(each)}) - shared
    elif isinstance(node, _COMPREHENSIONS):
        yield from _uses(node.generators[0].iter, local)
        local |= {name for each in node.generators for name in _stored(each.target)}
    for child in ast.iter_child_nodes(node):
        yield from _uses(child, inner if child in within else local)


def _dotted(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name):
            return [name]
        case ast.Subscript(ast.Name(id=table), ast.Constant(str(key))) if table in TABLES:
            return [f"{table}[{key}]"]
        case ast.Attribute(value=value, attr=attribute) if path := _dotted(value):
            return [*path, attribute]
    return []


def _stored(node: ast.AST) -> Iterator[str]:
    """The names that it binds in its own scope."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif not isinstance(node, _FUNCTIONS + _COMPREHENSIONS):
        for child in ast.iter_child_nodes(node):
            yield from _stored(child)

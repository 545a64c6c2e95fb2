"""Read a notebook's parameters cell, and bring a parameter's value to the type of its default."""

import ast
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbformat import NotebookNode


def _bind(target: ast.expr, value: Any) -> dict[str, Any]:
    """Return the names that an assignment sets, with their values."""
    if isinstance(target, ast.Tuple | ast.List):
        parts = map(_bind, target.elts, value)
        return {name: item for part in parts for name, item in part.items()}
    return {target.id: value} if isinstance(target, ast.Name) else {}


def defaults(notebook: "NotebookNode") -> dict[str, Any]:
    """Return the assignments of the cell that is tagged ``parameters``.

    Parameters
    ----------
    notebook : NotebookNode
        A notebook whose parameters have literal values, with or without annotations.

    Returns
    -------
    dict
        Each parameter's default, by name.
    """
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    try:
        statements = ast.parse("\n".join(cell.source for cell in cells)).body
    except SyntaxError as error:
        raise ValueError(f"the parameters cell is not plain Python: {error.text!r}") from None
    found: dict[str, Any] = {}
    for node in statements:
        if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
            continue
        try:
            value = ast.literal_eval(node.value)
        except ValueError:
            raise ValueError(f"the default in {ast.unparse(node)!r} must be a literal") from None
        if isinstance(node, ast.Assign):
            for target in node.targets:
                found |= _bind(target, value)
        else:
            widened = type(value) is int and "float" in ast.unparse(node.annotation)
            found |= _bind(node.target, float(value) if widened else value)
    return found


def _literal(text: str) -> Any:
    """Return the value that a text spells in Python, or else the text."""
    text = text.capitalize() if text.lower() in ("true", "false", "none") else text
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError:
        return text


def _fits(value: Any, default: Any) -> bool:
    if isinstance(default, list | tuple):
        return isinstance(value, list | tuple) and all(
            any(_fits(item, model) for model in default) for item in value if default
        )
    if isinstance(default, float):
        return type(value) in (int, float) and math.isfinite(value)
    return default is None or type(value) is type(default)


def parse(name: str, given: Any, default: Any = None) -> Any:
    """Bring a parameter to the type of its default, however it was given.

    ``bnp reproduce -p`` does this for every parameter. A notebook calls it for one that has several
    forms: papermill's ``-p`` passes 2019 as a number but ``[1, 2]`` as text, and a reader may type
    either into the cell.

    Parameters
    ----------
    name : str
        The parameter's name, for the error message.
    given : object
        Its value, or a text that spells it in Python.
    default : object, optional
        A value of the type wanted. With None, any type will do.

    Returns
    -------
    object
        The value. Where a list is wanted, a lone number becomes a list of one.

    Examples
    --------
    >>> from bnp.compendium.parameters import parse
    >>> parse("support", "(0, 300)"), parse("support", (0, 300)), parse("support", "positive")
    ((0, 300), (0, 300), 'positive')
    >>> parse("sheet", 2019, "")
    '2019'
    """
    if isinstance(default, str):
        return "" if given is None else str(given)
    value = _literal(given) if isinstance(given, str) else given
    if isinstance(default, list | tuple) and type(value) in (int, float):
        value = [value]
    if not _fits(value, default):
        raise ValueError(
            f"parameter {name} = {given!r}, but it must be of the type of its default, {default!r}"
        )
    return value

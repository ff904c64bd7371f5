"""Reading a YAML mapping whose values are scalars, or lists of them."""

from collections.abc import Iterator

import yaml

from kcojit.errors import KcojitError

_MAX_DEPTH = 2


def entries(content: bytes, file_name: str) -> Iterator[tuple[int, str, object]]:
    """Each line number, key and value. Nodes, unlike a loaded dict, still show a repeated key."""
    try:
        _check_depth(content, file_name)
        loader = yaml.SafeLoader(content)
        document = loader.get_single_node()
        if document is None or document.tag.endswith(":null"):
            return
        if not isinstance(document, yaml.MappingNode):
            raise KcojitError(f"{file_name} holds no settings. Write one 'key: value' on each line.")
        for key, node in document.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            value = loader.construct_object(node, deep=True) if _is_flat(node) else node
            yield key.start_mark.line + 1, name, value
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise KcojitError(
            f"{_place(file_name, getattr(error, 'problem_mark', None))}: not valid YAML. "
            "Write one 'key: value' on each line, in UTF-8, without tabs, and with patterns in single quotes."
        ) from error


def _check_depth(content: bytes, file_name: str) -> None:
    depth = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise KcojitError(
                f"{_place(file_name, event.start_mark)}: nested too deeply. "
                "Give each setting one value or a plain list, with patterns in single quotes."
            )


def _is_flat(node: yaml.Node) -> bool:
    """Aliases can nest a shallow text, and nested merge keys take exponential time to build."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return all(isinstance(item, yaml.ScalarNode) for item in items)


def _place(file_name: str, mark: object) -> str:
    return f"{file_name}, line {mark.line + 1}" if isinstance(mark, yaml.Mark) else file_name

"""`mdcrbm od`: origin-destination matrices."""

from .._frames.frame import Frame
from .._io.omx import is_omx
from .._io.writing import check_table_suffix, write_table
from .queries import load_rbm
from .rows import Arguments


def od(arguments: Arguments) -> None:
    by: dict[str, list[str] | None] = {}
    for entry in arguments.by:
        name, has_classes, classes = entry.partition("=")
        by[name] = [each.strip() for each in classes.split(",")] if has_classes else None
    model, output = load_rbm(arguments), arguments.output
    if is_omx(output):
        model.save_omx(output, by)
        return
    if output is not None:
        check_table_suffix(output)
    frame = Frame.of(model.od_matrix(by))
    write_table(frame.to_arrow(frame.names), output)

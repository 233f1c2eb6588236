"""What MkDocs needs to make the API reference: a hook, and an extension of mkdocstrings' parser."""

import griffe

import orbifield

PLACE = "<!-- public names -->"


def on_page_markdown(markdown: str, **_: object) -> str:
    names = sorted(vars(orbifield)["__all__"], key=str.casefold)
    return markdown.replace(PLACE, "\n\n".join(f"::: orbifield.{name}" for name in names))


class OwnDefaults(griffe.Extension):
    """Parameters that share a line of a docstring would all show the first's type and default."""

    def on_object(self, *, obj: griffe.Object, **_: object) -> None:
        if not obj.docstring or not isinstance(obj, griffe.Class | griffe.Function):
            return
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                declared = {parameter.name: parameter for parameter in obj.parameters}
                first = None
                for entry in section.value:
                    if own := declared.get(entry.name):
                        entry.value = own.default
                        if first and entry.annotation is first.annotation:
                            entry.annotation = own.annotation
                        else:
                            first = own

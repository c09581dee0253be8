"""The smallest Excel workbook that a reader accepts."""

import zipfile

_KIND = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_workbook(path, sheets, hidden=()):
    """``sheets`` gives each sheet's rows by its name."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    def links(kind, targets):
        each = (f'<Relationship Id="{key}" Type="{_KIND}/{kind}" Target="{to}"/>' for key, to in targets)
        return f"<Relationships>{''.join(each)}</Relationships>"

    states = {name: "hidden" if name in hidden else "visible" for name in sheets}
    index = "".join(f'<sheet name="{name}" state="{state}" r:id="{name}"/>' for name, state in states.items())
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", links("officeDocument", [("r", "xl/workbook.xml")]))
        targets = [(name, f"worksheets/{name}.xml") for name in sheets]
        book.writestr("xl/_rels/workbook.xml.rels", links("worksheet", targets))
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{_KIND}">{index}</workbook>')
        for name, rows in sheets.items():
            cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{name}.xml", sheet)
    return path
